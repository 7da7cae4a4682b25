package native_test

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

const outOfDisk = "ran out of disk (sandbox.disk is 4 MiB)"

func runsOut(b *drivertest.Box, script string) {
	b.T.Helper()
	err := b.Try(b.T.Context(), driver.Command{Script: script, Timeout: time.Minute}).Err
	assert.ErrorAs(b.T, err, new(driver.ExhaustedError))
	assert.ErrorContains(b.T, err, outOfDisk)
}

var diskCases = map[string]func(*drivertest.Box){
	"one file stops at the limit, and can be deleted after a restart": func(b *drivertest.Box) {
		runsOut(b, "head -c 64M /dev/zero > big || true")
		assert.Equal(b.T, "4194304\n", b.Sh("wc -c < big"))
		runsOut(b, "head -c 1M /dev/zero > more")
		b.Restart()
		b.Sh("rm big more; head -c 3M /dev/zero > fits")
		runsOut(b, "head -c 2M /dev/zero > more")
	},
	"layers and output folders add up": func(b *drivertest.Box) {
		b.Sh("head -c 1500K /dev/zero | tee /tmp/a > /usr/local/bin/b")
		runsOut(b, "head -c 1500K /dev/zero > $RUNMESH_OUTPUT/c")
		b.Sh("head -c 500K /dev/zero > $RUNMESH_OUTPUT/c")
	},
	"a command is killed as it runs": func(b *drivertest.Box) {
		runsOut(b, "mkdir shut; exec 3> shut/a 4> shut/b; chmod 0 shut; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4; exec sleep 600 3>&- 4>&-")
		b.Sh("chmod 700 shut; rm -r shut")
	},
	"deleted files count while they are open": func(b *drivertest.Box) {
		runsOut(b, "exec 3> a 4> b; rm a b; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4; sleep 600")
		b.Sh("head -c 3M /dev/zero > fits")
	},
	"empty files count": func(b *drivertest.Box) {
		runsOut(b, "seq 1100 | xargs touch")
	},
	"a background process is killed between commands": func(b *drivertest.Box) {
		b.Sh("(until test -e /mnt/files/go; do sleep 0.01; done; head -c 3M /dev/zero | tee a > b; sleep 600) &")
		require.NoError(b.T, b.WriteFile(b.T.Context(), "/mnt/files/go", strings.NewReader("")))
		require.Eventually(b.T, func() bool {
			busy, err := b.Busy(b.T.Context())
			return err == nil && !busy
		}, time.Minute, 10*time.Millisecond)
		b.Sh("rm a b")
	},
	"room cannot be reserved": func(b *drivertest.Box) {
		assert.Equal(b.T, "0\n", b.Sh("touch a; fallocate -n -l 64M a || true; stat -c %b a"))
		runsOut(b, "truncate -s 64M a")
	},
	"links, attachments and shared memory add nothing": func(b *drivertest.Box) {
		require.NoError(b.T, b.WriteFile(b.T.Context(), "/mnt/files/large", bytes.NewReader(make([]byte, 8<<20))))
		b.Sh("head -c 3M /dev/zero > a; ln a b; cp a /dev/shm; exec 3< /dev/shm/a; rm /dev/shm/a; sleep 600 &")
	},
	"file calls are bound too": func(b *drivertest.Box) {
		write := func(path string, size int) error {
			return b.WriteFile(b.T.Context(), path, bytes.NewReader(make([]byte, size)))
		}
		require.NoError(b.T, write("/workspace/a", 3<<20))
		assert.ErrorContains(b.T, write("/mnt/files/../../workspace/b", 2<<20), outOfDisk)
		b.Sh("test $(ls -A) = a")
		require.NoError(b.T, write("/run/runmesh/ca.pem", 2<<20))
		b.Sh("true")
	},
}

func TestTheDiskLimit(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		for name, check := range diskCases {
			t.Run(name, func(t *testing.T) {
				check(drivertest.StartWith(t, newDriver(t.TempDir()), driver.Spec{Limits: driver.Limits{Disk: 4 << 20}}))
			})
		}
	})
}

// BenchmarkDiskOvershoot reports how far a command that writes as fast as it can gets past the limit.
func BenchmarkDiskOvershoot(b *testing.B) {
	drivertest.NeedNative(b)
	const limit = 64
	box := drivertest.StartWith(b, newDriver(b.TempDir()), driver.Spec{Limits: driver.Limits{Disk: limit << 20}})
	var worst int
	for b.Loop() {
		require.Error(b, box.Try(b.Context(), driver.Command{Script: "for i in $(seq 32); do dd if=/dev/zero of=$i bs=1M count=32; done"}).Err)
		used, err := strconv.Atoi(strings.TrimSpace(box.Sh("du -sm . | cut -f1; rm ./*")))
		require.NoError(b, err)
		worst = max(worst, used-limit)
	}
	b.ReportMetric(float64(worst), "worst-MiB-over")
}
