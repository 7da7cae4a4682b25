package sandboxbroker

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/config"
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
		assert.Equal(t, map[string]bool{"native sandbox": true, "files": true, "network": true, "privileges": true, "resource limits": false}, got)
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

func TestAFullDiskIsTheOperatorsToFix(t *testing.T) {
	for _, name := range config.Drivers {
		t.Run(name, func(t *testing.T) {
			inOwnNamespaces(t, func() {
				b := newBroker(t, func(n *node.Node) {
					n.Config.Sandboxes = config.Sandboxes{Default: name, AllowLocal: true}
					mountOn(t, n.DataDir, "tmpfs", "size=4m")
				})
				b.sh("echo fits > small")
				b.fails(b.request("head -c 8000000 /dev/zero > large || true"), "engine failed", "disk is full")
				b.fails(b.request("true"), "engine failed", "disk is full")
			})
		})
	}
}

func TestACommandIsRepeatedWhenItsSandboxDies(t *testing.T) {
	drivertest.NeedNative(t)
	b := newBroker(t)
	b.sh("echo kept > file")
	b.sandbox.Used = true
	_, ended := b.begin(b.request("echo ready; sleep 600"))
	require.NoError(t, unix.Kill(onlyChild(t), unix.SIGKILL))
	assert.Equal(t, codes.NotFound, status.Code(<-ended))
	assert.Equal(t, "kept\n", b.sh("cat file"))
}

func onlyChild(t *testing.T) int {
	var children []int
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "\nPPid:\t"+strconv.Itoa(os.Getpid())+"\n") {
			pid, err := strconv.Atoi(strings.Split(path, "/")[2])
			require.NoError(t, err)
			children = append(children, pid)
		}
	}
	require.Len(t, children, 1)
	return children[0]
}
