package native_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

func TestIsolation(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		for name, test := range isolationCases {
			t.Run(name, func(t *testing.T) { test(drivertest.Start(t, newDriver(t.TempDir()))) })
		}
	})
}

// refused asserts that each script runs and fails.
func refused(b *drivertest.Box, scripts ...string) {
	b.T.Helper()
	for _, script := range scripts {
		result := b.Try(b.T.Context(), driver.Command{Script: script})
		require.NoError(b.T, result.Err)
		assert.NotContains(b.T, []int{0, 127}, result.Code, "%s\n%s", script, result.Stderr)
	}
}

var isolationCases = map[string]func(*drivertest.Box){
	"the host's files are not there": func(b *drivertest.Box) {
		secret := filepath.Join(b.T.TempDir(), "secret")
		require.NoError(b.T, os.WriteFile(secret, nil, 0o644))
		refused(b, "ls "+secret, "ls /proc/1/root/"+secret, "ls /etc/shadow", "ls /sys", "ls /root", "ls /mnt/exec/*")
		assert.Equal(b.T, "sandbox\nsandbox\nsandbox\n", b.Sh("ls /home; id -un; uname -n; cat /proc/cmdline"))
		assert.Equal(b.T, strings.Fields("fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"), strings.Fields(b.Sh("ls /dev")))
	},
	"what is shared is read-only": func(b *drivertest.Box) {
		require.NoError(b.T, b.WriteFile(b.T.Context(), "/mnt/files/in", strings.NewReader("given")))
		for _, path := range []string{"/usr/bin/new", "/etc/passwd", "/dev/new", "/mnt/new", "/mnt/files/in", "/mnt/files/new"} {
			assert.Contains(b.T, b.Sh("touch "+path+" 2>&1 || true"), "Read-only", path)
		}
		refused(b, "chmod u+w /mnt/script", "mv /mnt /moved", "mv /usr /moved", "mv /etc /moved", "ln /mnt/files/in /mnt/output/in")
	},
	"commands are never the host's root": func(b *drivertest.Box) {
		assert.NotEqual(b.T, "0", strings.Fields(b.Sh("cat /proc/self/uid_map"))[1])
		assert.NotEqual(b.T, "0", strings.Fields(b.Sh("cat /proc/self/gid_map"))[1])
		refused(b, "test -w /proc/sys/kernel/core_pattern", "test -O /dev/null", "test -O /usr/bin/env")
		if os.Geteuid() == 0 {
			assert.Equal(b.T, "1000\n", b.Sh("id -G"))
		}
	},
	"/usr/local is writable, keeps the host's programs, and lasts": func(b *drivertest.Box) {
		before, _ := os.ReadDir("/usr/local/bin")
		b.Sh(`printf '#!/bin/sh\necho installed' > /usr/local/bin/runmesh-test; chmod +x /usr/local/bin/runmesh-test`)
		b.Restart()
		assert.Equal(b.T, fmt.Sprintf("installed\n%d\n", len(before)+1), b.Sh("runmesh-test; ls -A /usr/local/bin | wc -l"))
		assert.NoFileExists(b.T, "/usr/local/bin/runmesh-test")
	},
	"the broker's environment, arguments and descriptors are not there": func(b *drivertest.Box) {
		b.T.Setenv("BROKER_SECRET", "hunter2")
		inheritable, err := unix.Open(b.T.TempDir(), unix.O_RDONLY, 0)
		require.NoError(b.T, err)
		defer unix.Close(inheritable)
		b.Restart()
		seen := b.Sh("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true")
		assert.Contains(b.T, seen, "RUNMESH_FILES=/mnt/files")
		assert.NotContains(b.T, seen, "hunter2")
		assert.NotContains(b.T, seen, "-test.")
		assert.Equal(b.T, "0\n1\n2\n3\n", b.Sh("ls /proc/self/fd"), "3 is the listing's own")
	},
	"PID 1 cannot be read or signalled": func(b *drivertest.Box) {
		refused(b, "cat /proc/1/environ", "ls /proc/1/fd", "head -c 1 /proc/1/exe", ": < /proc/1/mem")
		b.Sh("for signal in $(seq 64); do kill -$signal 1 || true; done; kill -9 -1 || true")
		assert.Equal(b.T, "alive\n", b.Sh("echo alive"))
	},
	"a link in /proc leads to nothing of PID 1": func(b *drivertest.Box) {
		b.Sh(`ln -s /proc/self/root top; printf '#!/proc/self/exe --version\n' > self; chmod +x self; ln -s ../proc/self/exe exe`)
		assert.ErrorAs(b.T, b.Try(b.T.Context(), driver.Command{Dir: "top"}).Err, new(driver.BadCommandError))
		_, err := b.ReadFile(b.T.Context(), "/workspace/exe")
		assert.Error(b.T, err)
		// The test binary would answer with its own flags.
		result := b.Try(b.T.Context(), driver.Command{Interpreter: []string{"./self"}})
		require.NoError(b.T, result.Err)
		assert.NotContains(b.T, result.Stderr, "-test.run")
	},
	"orphans are reaped": func(b *drivertest.Box) {
		b.Sh(`orphan=$(sh -c 'true & echo $!'); while test -e /proc/$orphan; do :; done`)
	},
	"commands have no privilege": func(b *drivertest.Box) {
		status := b.Sh("cat /proc/self/status")
		for _, set := range []string{"Inh", "Prm", "Eff", "Bnd", "Amb"} {
			assert.Contains(b.T, status, "Cap"+set+":\t0000000000000000\n")
		}
		assert.Contains(b.T, status, "NoNewPrivs:\t1\nSeccomp:\t2\n")
		assert.Contains(b.T, status, "SigIgn:\t0000000000000000\n")
	},
	"system calls outside the list are refused": func(b *drivertest.Box) {
		assert.Equal(b.T, strings.Join([]string{
			"unshare: function not implemented", "mount: function not implemented", "keyctl: function not implemented",
			"io_uring_setup: function not implemented", "clone3: function not implemented", "clone: operation not permitted",
			"vsock: operation not permitted", "prlimit: operation not permitted", "ptrace: operation not permitted",
		}, "\n")+"\n", probe(b, "syscalls"))
	},
	"loopback works, and is neither the host's nor another sandbox's": func(b *drivertest.Box) {
		assert.Equal(b.T, "[lo] reached\n", probe(b, "loopback"))
		for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": fmt.Sprint("@runmesh-test-", os.Getpid())} {
			listener, err := net.Listen(network, address)
			require.NoError(b.T, err)
			assert.Contains(b.T, probe(b, "dial", network, listener.Addr().String()), "connection refused")
			require.NoError(b.T, listener.Close())
		}
		const namespaces = "cd /proc/self/ns; readlink user pid net ipc uts mnt"
		theirs := drivertest.Start(b.T, b.Driver).Sh(namespaces)
		// A mount namespace's number is used again once its command has ended.
		for _, ours := range strings.Fields(b.Sh(namespaces))[:5] {
			assert.NotContains(b.T, theirs, ours)
			host, err := os.Readlink("/proc/self/ns/" + strings.Split(ours, ":")[0])
			require.NoError(b.T, err)
			assert.NotEqual(b.T, host, ours)
		}
	},
}

// probe copies the test binary into the sandbox, where TestMain gives it to runProbe.
func probe(b *drivertest.Box, args ...string) string {
	b.T.Helper()
	if b.Try(b.T.Context(), driver.Command{Script: "test -x probe"}).Code != 0 {
		self, err := os.Open("/proc/self/exe")
		require.NoError(b.T, err)
		defer self.Close()
		require.NoError(b.T, b.WriteFile(b.T.Context(), "/workspace/probe", self))
	}
	return b.Sh("chmod +x probe; GORACE=atexit_sleep_ms=0 ./probe probe " + strings.Join(args, " "))
}

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		runProbe(os.Args[2], os.Args[3:])
		return
	}
	m.Run()
}

func runProbe(name string, args []string) {
	switch name {
	case "dial":
		_, err := net.Dial(args[0], args[1])
		fmt.Println(err)
	case "loopback":
		var up []string
		interfaces, _ := net.Interfaces()
		for _, each := range interfaces {
			if each.Flags&net.FlagUp != 0 {
				up = append(up, each.Name)
			}
		}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_, err = net.Dial("tcp", listener.Addr().String())
		}
		if err == nil {
			fmt.Println(up, "reached")
		}
	case "syscalls":
		// With no filter, each of these but ptrace would succeed or fail in another way.
		for _, call := range []struct {
			name         string
			number, a, b uintptr
		}{
			{"unshare", unix.SYS_UNSHARE, 0, 0},
			{"mount", unix.SYS_MOUNT, 0, 0},
			{"keyctl", unix.SYS_KEYCTL, 0, 0},
			{"io_uring_setup", unix.SYS_IO_URING_SETUP, 0, 0},
			{"clone3", unix.SYS_CLONE3, 0, 0},
			{"clone", unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS, 0},
			{"vsock", unix.SYS_SOCKET, unix.AF_VSOCK, unix.SOCK_STREAM},
			{"prlimit", unix.SYS_PRLIMIT64, 1, unix.RLIMIT_NOFILE},
			{"ptrace", unix.SYS_PTRACE, unix.PTRACE_SEIZE, 1},
		} {
			_, _, errno := unix.Syscall6(call.number, call.a, call.b, 0, 0, 0, 0)
			fmt.Printf("%s: %v\n", call.name, errno)
		}
	}
}
