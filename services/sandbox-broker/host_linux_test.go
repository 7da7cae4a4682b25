package sandboxbroker

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

func TestDiagnoseSaysWhatIsEnforced(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		dir := filepath.Join(t.TempDir(), "new")
		native, findings := Diagnose(t.Context(), dir)
		assert.True(t, native)
		got := map[string]bool{}
		for _, finding := range findings {
			got[finding.Name] = finding.OK
		}
		// Which of these hold depends on the host's cgroups.
		for _, check := range limitChecks {
			assert.Contains(t, got, check.name)
			delete(got, check.name)
		}
		assert.Equal(t, map[string]bool{"native sandbox": true, "files": true, "network": true, "privileges": true}, got)
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestRootOfASingleIDGetsSandboxesUnlessItIsTheRealRoot(t *testing.T) {
	const marker = "TEST_AS_SINGLE_ID"
	if os.Getenv(marker) != "" {
		_, findings := Diagnose(t.Context(), t.TempDir())
		fmt.Println(findings[0].Detail)
		return
	}
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		again := drivertest.Again(t)
		again.Env = append(os.Environ(), marker+"=1")
		again.SysProcAttr = asOnlyUser(0)
		output, err := again.CombinedOutput()
		require.NoError(t, err, "%s", output)

		var kernel unix.Stat_t
		require.NoError(t, unix.Stat("/proc/sys", &kernel))
		if int(kernel.Uid) == os.Geteuid() {
			assert.Contains(t, string(output), "cannot act as that user")
		} else {
			assert.Contains(t, string(output), "started and ran a command")
		}
	})
}

// asOnlyUser starts a process in user and mount namespaces where we have this id, and nobody else any.
func asOnlyUser(id int, capabilities ...uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: capabilities,
	}
}

// inOwnNamespaces runs a test as an ordinary user who may mount and set limits, in namespaces that
// keep both from the host.
func inOwnNamespaces(t *testing.T, test func()) {
	const marker = "TEST_IN_OWN_NAMESPACES"
	if os.Getenv(marker) != "" {
		test()
		return
	}
	drivertest.NeedNative(t)
	again := drivertest.Again(t)
	again.Env = append(os.Environ(), marker+"=1")
	again.SysProcAttr = asOnlyUser(1, unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE, unix.CAP_DAC_OVERRIDE)
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func mountOn(t *testing.T, dir, kind, options string) {
	require.NoError(t, unix.Mount(kind, dir, kind, 0, options))
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestWhereNamespacesAreForbiddenTheCauseIsNamed(t *testing.T) {
	inOwnNamespaces(t, func() {
		require.NoError(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
		native, findings := Diagnose(t.Context(), t.TempDir())
		assert.False(t, native)
		require.Len(t, findings, 1)
		assert.Contains(t, findings[0].Detail, "user.max_user_namespaces is 0")

		b := newBroker(t, func(n *node.Node) { n.Config.Sandboxes.AllowLocal = true })
		b.fails(b.request("true"), "engine failed", findings[0].Fix)
	})
}

func TestADataFolderOnAnOverlayIsNamed(t *testing.T) {
	inOwnNamespaces(t, func() {
		layers, data := t.TempDir(), t.TempDir()
		mountOn(t, layers, "tmpfs", "")
		t.Chdir(layers)
		for _, name := range []string{"lower", "upper", "work"} {
			require.NoError(t, os.Mkdir(name, 0o700))
		}
		mountOn(t, data, "overlay", "lowerdir=lower,upperdir=upper,workdir=work,userxattr")
		native, findings := Diagnose(t.Context(), data)
		assert.False(t, native)
		require.Len(t, findings, 1)
		assert.Contains(t, findings[0].Detail, "cannot be the upper layer")
	})
}

func TestACommandWaitsOutAFullDisk(t *testing.T) {
	for _, name := range hostDrivers {
		t.Run(name, func(t *testing.T) {
			inOwnNamespaces(t, func() {
				b := newBroker(t, func(n *node.Node) {
					n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = name, true
					mountOn(t, n.DataDir, "tmpfs", "size=4m")
				})
				filler := filepath.Join(b.node.DataDir, "filler")
				waitsForRoom := func(script string) {
					end := b.held(b.request(script), "disk is full")
					require.NoError(t, os.Remove(filler))
					_, err := end()
					require.Equal(t, codes.NotFound, status.Code(err), "the scheduler must be told to repeat the command")
				}

				require.ErrorIs(t, os.WriteFile(filler, make([]byte, 5<<20), 0o600), unix.ENOSPC)
				waitsForRoom("echo too early >> small")
				b.sh("echo fits >> small")

				require.NoError(t, os.WriteFile(filler, make([]byte, 2<<20), 0o600))
				waitsForRoom("head -c 2500000 /dev/zero > large || true")
				b.sh("rm large")

				file, err := b.upload("in", "", make([]byte, 2<<20))
				require.NoError(t, err)
				b.sandbox.Attachments = []*corev1.File{file}
				require.NoError(t, os.WriteFile(filler, make([]byte, 2<<20+1), 0o600))
				waitsForRoom("echo too early >> small")
				assert.Equal(t, "fits\n", b.sh("cat small"))
			})
		})
	}
}

func TestACommandIsRepeatedWhenItsSandboxDies(t *testing.T) {
	drivertest.NeedNative(t)
	b := newBroker(t, withNoSpares)
	b.sh("echo kept > file")
	b.sandbox.Used = true
	_, ended := b.begin(b.request("echo ready; sleep 600"))
	require.Len(t, children(t), 1)
	require.NoError(t, unix.Kill(children(t)[0], unix.SIGKILL))
	assert.Equal(t, codes.NotFound, status.Code(<-ended))
	assert.Equal(t, "kept\n", b.sh("cat file"))
}

func TestOnlyBackgroundProcessesKeepAnIdleSandboxRunning(t *testing.T) {
	drivertest.NeedNative(t)
	busy, idle := newBroker(t, withNoSpares), newBroker(t, withNoSpares)
	busy.sh("mkfifo ask answer; cat ask > answer &")
	kept := children(t)
	newEchoGateway(idle)
	assertUsage(t, 1, idle.exit(idle.withModels("chat one; echo kept > file")).GetUsage())
	require.Eventually(t, func() bool { return len(children(t)) < 2 }, time.Minute, 20*time.Millisecond)
	require.Equal(t, kept, children(t))

	assert.Equal(t, "alive\n", busy.sh("cat answer & echo alive > ask; wait"))
	idle.sandbox.Used = true
	assert.Equal(t, "kept\n", idle.sh("cat file"))
	assertUsage(t, 1, idle.exit(idle.withModels("chat two")).GetUsage())
}

func TestOnlyACommandWithModelsHasAPortToReach(t *testing.T) {
	drivertest.NeedNative(t)
	b := newBroker(t)
	// 0A is the state of a socket that listens.
	const count = "cat /proc/net/tcp* | grep -c ' 0A ' || true"
	assert.Equal(t, "1\n", string(b.exit(b.withModels(count)).GetStdout()))
	assert.Equal(t, "0\n", b.sh(count))
}

// withNoSpares leaves the broker no child but the sandboxes in use.
func withNoSpares(n *node.Node) {
	n.Config.Sandboxes.Native.Pool = 0
}

func children(t *testing.T) []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "\nPPid:\t"+strconv.Itoa(os.Getpid())+"\n") {
			pid, err := strconv.Atoi(strings.Split(path, "/")[2])
			require.NoError(t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}
