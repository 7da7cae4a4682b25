// Package dockertest starts real daemons for tests, apart from any that the machine has.
package dockertest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image/imagetest"
)

const (
	// wanted is set by the make targets that need a daemon.
	wanted = "RUNMESH_TEST_DOCKER"
	// home is the daemons' folder, and is set only inside the namespaces that Main makes.
	home = "RUNMESH_TEST_DOCKER_HOME"
)

// Image is in every daemon.
const Image = "localhost/busybox:test"

// The shell is PID 1, and stays to reap what the daemons leave. The empty folders hide the machine's
// own daemons, and take what ours write whatever their flags say.
const inside = `for dir in /run /var/lib /etc/docker /etc/cni /opt/containerd; do [ ! -d $dir ] || mount -t tmpfs tmpfs $dir || exit; done
busybox ip link set lo up && "$@"; exit`

// Main is a package's TestMain. Where a daemon is wanted, it runs the tests in namespaces of their
// own, so that no daemon sees the machine's network, and no process or mount outlasts the tests.
func Main(m *testing.M) {
	if os.Getenv(wanted) == "" || os.Getenv(home) != "" {
		os.Exit(m.Run())
	}
	if err := enter(); err != nil {
		fmt.Fprintf(os.Stderr, "%v; if no test ran, check for root and the packages in .ci/docker.mk\n", err)
		os.Exit(1)
	}
}

func enter() error {
	// A socket's path is short, and TMPDIR may not be.
	dir, err := os.MkdirTemp("/tmp", "dockertest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer removeCgroups(filepath.Base(dir))
	tests := exec.Command("unshare", append([]string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", inside, "sh"}, os.Args...)...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), home+"="+dir), os.Stdout, os.Stderr
	return tests.Run()
}

// removeCgroups removes the empty groups that the daemons kept their containers in.
func removeCgroups(name string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.Name() != name {
			return nil
		}
		_ = exec.Command("find", path, "-depth", "-type", "d", "-delete").Run()
		return filepath.SkipDir
	})
}

// Daemon lasts until the tests end. A test that runs itself again finds the same one.
type Daemon struct {
	*client.Client
	Host string
}

// Docker returns a dockerd that has the runtime runsc too, if that is installed.
func Docker(t testing.TB) Daemon {
	return start(t, "docker", func(dir, host string) *exec.Cmd {
		settings := filepath.Join(dir, "daemon.json")
		require.NoError(t, os.WriteFile(settings, []byte(dockerSettings()), 0o600))
		return exec.Command("dockerd", "--config-file", settings, "--host", host, "--data-root", dir+"/data", "--exec-root", dir+"/exec",
			"--pidfile", dir+"/pid", "--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false",
			"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", filepath.Base(os.Getenv(home)))
	})
}

func dockerSettings() string {
	if path, err := exec.LookPath("runsc"); err == nil {
		// With a network, Debian 12's runsc takes every namespace of a recent kernel for the host's, and refuses.
		return fmt.Sprintf(`{"runtimes": {"runsc": {"path": %q, "runtimeArgs": ["--network=none"]}}}`, path)
	}
	return "{}"
}

// Podman returns Podman's service.
func Podman(t testing.TB) Daemon {
	return start(t, "podman", func(dir, host string) *exec.Cmd {
		registries := filepath.Join(dir, "registries.conf")
		require.NoError(t, os.WriteFile(registries, []byte("[[registry]]\nlocation = \"127.0.0.1\"\ninsecure = true\n"), 0o600))
		return exec.Command("podman", "--registries-conf", registries,
			"--root", dir+"/data", "--runroot", dir+"/run", "--tmpdir", dir+"/tmp", "--network-config-dir", dir+"/networks",
			"--cgroup-manager", "cgroupfs", "--events-backend", "file", "system", "service", "--time", "0", host)
	})
}

var starting sync.Mutex

func start(t testing.TB, name string, command func(dir, host string) *exec.Cmd) Daemon {
	t.Helper()
	if os.Getenv(wanted) == "" {
		t.Skip("this needs a daemon of its own: run make test-docker or make bench-sandbox")
	}
	require.NotEmpty(t, os.Getenv(home), "the package's TestMain must call dockertest.Main")
	starting.Lock()
	defer starting.Unlock()
	dir := filepath.Join(os.Getenv(home), name)
	d := Daemon{Host: "unix://" + dir + "/socket"}
	var err error
	d.Client, err = client.New(client.WithHost(d.Host))
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() })
	if os.Mkdir(dir, 0o711) == nil {
		daemon := command(dir, d.Host)
		// It gets none of the user's logins, proxies and settings.
		daemon.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		// Podman leaves a file in its working folder when memory runs out.
		daemon.Dir = dir
		d.launch(t, daemon, dir+"/log")
		d.Import(t, Image)
	}
	return d
}

func (d Daemon) launch(t testing.TB, daemon *exec.Cmd, logPath string) {
	log, err := os.Create(logPath)
	require.NoError(t, err)
	defer log.Close()
	daemon.Stdout, daemon.Stderr, daemon.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, daemon.Start())
	ended := make(chan error, 1)
	go func() { ended <- daemon.Wait() }()
	for late := time.After(time.Minute); ; {
		if _, err = d.Ping(t.Context(), client.PingOptions{}); err == nil {
			return
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case err = <-ended:
		case <-late:
		}
		said, _ := os.ReadFile(logPath)
		require.FailNow(t, "the daemon did not start", "%v\n%s", err, said)
	}
}

// Busybox returns a root file system made of the machine's static busybox.
func Busybox(t testing.TB) []imagetest.Entry {
	path, err := exec.LookPath("busybox")
	require.NoError(t, err)
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	names, err := exec.Command(path, "--list").Output()
	require.NoError(t, err)
	entries := []imagetest.Entry{imagetest.File("bin/busybox", string(program))}
	for name := range strings.FieldsSeq(string(names)) {
		if name != "busybox" {
			entries = append(entries, imagetest.Link("bin/"+name, "busybox"))
		}
	}
	return entries
}

// Import makes an image of entries, by default of Busybox.
func (d Daemon) Import(t testing.TB, name string, entries ...imagetest.Entry) {
	if entries == nil {
		entries = Busybox(t)
	}
	source := client.ImageImportSource{Source: bytes.NewReader(imagetest.Tar(t, entries...)), SourceName: "-"}
	progress, err := d.ImageImport(t.Context(), source, name, client.ImageImportOptions{})
	require.NoError(t, err)
	defer progress.Close()
	said, _ := io.ReadAll(progress)
	_, err = d.ImageInspect(t.Context(), name)
	require.NoError(t, err, "%s", said)
}
