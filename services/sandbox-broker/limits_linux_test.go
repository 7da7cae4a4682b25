package sandboxbroker

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

var allLimits = driver.Limits{Memory: 32 << 20, Pids: 8, CPUs: 0.5}

// needCgroups skips a test, with the cause, on a host that cannot enforce limits. In CI it fails it.
func needCgroups(t *testing.T) {
	t.Helper()
	drivertest.NeedNative(t)
	err := runUnder(t.Context(), native.New(t.TempDir(), slog.Default()), allLimits)
	if errors.As(err, new(*native.UnavailableError)) && os.Getenv("CI") == "" {
		t.Skipf("no cgroup: %v", err)
	}
	require.NoError(t, err)
}

func limitedBroker(t *testing.T, limits *sandboxv1.Limits) *broker {
	needCgroups(t)
	b := newBroker(t)
	b.sandbox.Limits = limits
	return b
}

var cgroupName = regexp.MustCompile(`runmesh-[0-9a-f]{16}-\w+`)

// cgroupsOf returns the host's folders of the sandbox's cgroups that a /proc/PID/cgroup names.
func cgroupsOf(listing string) (dirs []string) {
	name := cgroupName.FindString(listing)
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			dirs = append(dirs, path)
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}

func TestRunningOutOfMemoryIsNamedAndTheSandboxLivesOn(t *testing.T) {
	b := limitedBroker(t, &sandboxv1.Limits{Memory: 32 << 20})
	b.sh("echo kept > file; echo alive > /dev/shm/mark; head -c 1M /dev/zero | tail -n 1 > /dev/null")
	const hog = "head -c 128M /dev/zero | tail -n 1 > /dev/null"
	b.fails(b.request(hog), "workflow failed", "ran out of memory (sandbox.memory is 32 MiB)")
	assert.Equal(t, "kept\nalive\n", b.sh("cat file /dev/shm/mark"))
	assert.EqualValues(t, 137, b.exit(b.request("kill -9 $$")).GetCode(), "an earlier hit is not blamed")
	assert.Equal(t, "coped\n", b.sh(hog+" || echo coped"))
	b.sh("head -c 48M /dev/zero > larger-than-memory")
}

func TestRunningOutOfProcessesIsNamedAndTheSandboxLivesOn(t *testing.T) {
	b := limitedBroker(t, &sandboxv1.Limits{Pids: 4})
	b.sh("true | true | true")
	b.fails(b.request("for i in 1 2 3 4 5 6 7 8; do sleep 600 & echo $! >> started; done"), "workflow failed", "ran out of processes (sandbox.pids is 4")
	assert.Equal(t, "3\n", b.sh("exec grep -c . started"))
}

func TestACommandIsThrottledAtItsShareOfCPU(t *testing.T) {
	b := limitedBroker(t, &sandboxv1.Limits{Cpus: 0.05})
	dirs := cgroupsOf(b.sh("cat /proc/self/cgroup; i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"))
	require.Len(t, dirs, 1)
	stat, err := os.ReadFile(filepath.Join(dirs[0], "cpu.stat"))
	require.NoError(t, err)
	assert.Regexp(t, `nr_throttled [1-9]`, string(stat))
}

func TestCgroupsHoldOnlyCommandsAndGoWithTheSandbox(t *testing.T) {
	b := limitedBroker(t, nil)
	assert.NotRegexp(t, cgroupName, b.sh("cat /proc/self/cgroup"))
	b.closeSandbox()

	b.sandbox.Limits = &sandboxv1.Limits{Memory: 32 << 20, Pids: 8, Cpus: 1}
	dirs := cgroupsOf(b.sh("sleep 600 & cat /proc/self/cgroup"))
	require.NotEmpty(t, dirs)
	assert.NotRegexp(t, cgroupName, b.sh("cat /proc/1/cgroup"))
	assert.NotContains(t, b.sh("ls -l /proc/self/fd/"), "cgroup")
	assert.Contains(t, b.sh("cat /proc/$$/status"), "TracerPid:\t0\n")
	b.closeSandbox()
	for _, dir := range dirs {
		assert.NoDirExists(t, dir)
	}
}

func TestABrokerRemovesTheCgroupsThatItsCrashLeft(t *testing.T) {
	const marker = "TEST_CRASH_IN"
	if dir := os.Getenv(marker); dir != "" {
		box := drivertest.StartWith(t, native.New(filepath.Join(dir, "sandboxes", "native"), slog.Default()), driver.Spec{Limits: allLimits})
		fmt.Println(strings.Fields(box.Sh("sleep 600 & cat /proc/self/cgroup")))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	needCgroups(t)
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		t.Skip("in cgroups v2 a second broker cannot use the cgroup that it shares with this test")
	}
	dir, crashed := t.TempDir(), drivertest.Again(t)
	crashed.Env = append(os.Environ(), marker+"="+dir)
	_, err := crashed.StdinPipe()
	require.NoError(t, err)
	output, err := crashed.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, crashed.Start())
	listing, _ := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, crashed.Process.Kill())
	_ = crashed.Wait()

	newBroker(t)
	require.NotEmpty(t, cgroupsOf(listing), "another broker leaves them alone")
	newBroker(t, func(n *node.Node) { n.DataDir = dir })
	assert.Empty(t, cgroupsOf(listing))
}

func TestALimitIsEnforcedOrRefusedByName(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		b := newBroker(t)
		b.sandbox.Limits = &sandboxv1.Limits{Pids: 8}
		if finding := probeLimits(t.Context(), native.New(t.TempDir(), slog.Default()))[1]; finding.OK {
			assert.Regexp(t, cgroupName, b.sh("cat /proc/self/cgroup"))
		} else {
			assert.Contains(t, finding.Fix, "or remove sandbox.pids")
			b.fails(b.request("true"), "engine failed", "sandbox.pids cannot be enforced")
		}
	})
}

func TestTheLocalDriverRefusesLimits(t *testing.T) {
	b := newBroker(t, func(n *node.Node) { n.Config.Sandboxes.AllowLocal = true })
	b.sandbox.Provider, b.sandbox.Limits = "local", &sandboxv1.Limits{Memory: 32 << 20, Cpus: 1}
	b.fails(b.request("true"), "workflow failed", "cannot enforce sandbox.memory or sandbox.cpus; use the native provider")
}

func TestAFullDevShmDoesNotKillLaterCommands(t *testing.T) {
	b := limitedBroker(t, &sandboxv1.Limits{Memory: 16 << 20})
	b.fails(b.request("echo kept > file; head -c 48M /dev/zero > /dev/shm/full"), "workflow failed", "lost the files in /dev/shm")
	assert.Equal(t, "kept\n", b.sh("cat file; ls /dev/shm"))
}
