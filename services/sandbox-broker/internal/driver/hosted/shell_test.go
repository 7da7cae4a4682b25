package hosted_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

func TestAFilesNameStaysText(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box := drivertest.Start(t, r)
		want := []driver.File{{Path: "$(exit 1) '\"\\*", Size: 1}, {Path: "-a\n/1 ./b\n", Size: 1}, {Path: "é\xff", Size: 1}}
		for _, file := range want {
			require.NoError(t, box.WriteFile(t.Context(), "/workspace/"+file.Path, strings.NewReader("x")))
			assert.Equal(t, "x", box.Read("/workspace/"+file.Path))
		}
		found, err := box.ListFiles(t.Context(), driver.Workspace)
		require.NoError(t, err)
		assert.Equal(t, want, found)
		assert.ErrorContains(t, box.RemoveAll(t.Context(), "/workspace/\x00"), "NUL")
		assert.ErrorContains(t, box.WriteFile(t.Context(), driver.Workspace, strings.NewReader("")), "is a folder")
	})
}

func TestVariablesThatAShellCannotHoldArrive(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		env := map[string]string{"a.b": "1", "-u": "2", "UID": "3", "OPTIND": "x", "IFS": "o", "program": "4", "token": "\xff\n"}
		said := drivertest.Start(t, r).Run(driver.Command{Interpreter: []string{"cat", "/proc/self/environ"}, Env: env}).Stdout
		for name, value := range env {
			assert.Contains(t, strings.Split(said, "\x00"), name+"="+value)
		}
	})
}

func TestACommandIsKilledThoughItDropsItsVariables(t *testing.T) {
	box := drivertest.Start(t, e2bVendor.rig(t))
	ctx, cancel := context.WithCancel(t.Context())
	ended := box.Begin(ctx, "mkfifo held; exec 3<> held; (env -i setsid sh -c 'echo ready; exec sleep 600' &); sleep 600")
	cancel()
	assert.ErrorIs(t, (<-ended).Err, context.Canceled)
	box.Sh("exec 4<> held 5< held 4>&-; cat <&5")
}

func TestABackgroundProcessOutlivesItsCommandsStream(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box := drivertest.Start(t, r)
		box.Sh("mkfifo ask answer; (read word < ask; head -c 300000 /dev/zero; head -c 300000 /dev/zero >&2; echo $word > answer) &")
		require.Eventually(t, func() bool { return r.server.Streams() == 0 }, time.Minute, 10*time.Millisecond)
		assert.Equal(t, "alive\n", box.Sh("echo alive > ask; cat answer"))
	})
}

func TestADownloadCanBeGivenUp(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box := drivertest.Start(t, r)
		box.Sh("truncate -s 100G large")
		file, err := box.ReadFile(t.Context(), "/workspace/large")
		require.NoError(t, err)
		require.NoError(t, file.Close())
		require.Eventually(t, func() bool { return r.server.Streams() == 0 }, time.Minute, 10*time.Millisecond)
		assert.False(t, box.Stopped())
	})
}
