package native

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image"
)

// stranger is the host's user and group for the sandboxes of a broker that runs as root. As root
// they would own the host's /proc/sys, devices and private files, even with no capability.
// Distributions give this id to no account, and a container's 65,536 ids still include it.
const stranger = 65533

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

func newStore(dir string) *folder.Store {
	store := &folder.Store{Name: config.NativeDriver, Dir: dir, Kept: guest.Layers, Scratch: guest.Scratch}
	if os.Geteuid() == 0 && !rootInNameOnly() {
		store.Owner = stranger
	}
	return store
}

// rootInNameOnly reports whether we are an ordinary user whom a namespace with no other id calls
// root, as some rootless containers do. Only the machine's real root owns /proc/sys.
func rootInNameOnly() bool {
	var kernel unix.Stat_t
	ids := strings.Fields(thisHost().read("self/uid_map"))
	return len(ids) == 3 && ids[2] == "1" && unix.Stat("/proc/sys", &kernel) == nil && kernel.Uid != 0
}

// boot starts a sandbox in a folder, over an image or else the host's programs. It has no cgroup yet.
func (d Driver) boot(ctx context.Context, home *folder.Folder, root *image.Image, disk int64) (*sandbox, error) {
	setup, err := d.setup(home, root, disk)
	if err != nil {
		return nil, err
	}
	client, control, err := guest.NewClient()
	if err != nil {
		return nil, err
	}
	// On a busy disk, making the folders takes as long as the guest's start.
	made := make(chan error, 1)
	go func() { made <- home.Complete() }()
	process, err := d.launch(home.Path, control)
	_ = control.Close()
	unmade := <-made
	if err != nil {
		client.Wait()
		return nil, thisHost().explain(err)
	}

	life, end := context.WithCancel(context.Background())
	s := &sandbox{Client: client, Folder: home, process: process, life: life}
	if root != nil {
		s.image = *root
	}
	if disk > 0 {
		s.disk = &diskLimit{guest: client, dir: home.Path, life: life, limit: disk}
	}
	go func() {
		defer end()
		if words := client.Wait(); words != "" {
			d.log.Error("a sandbox's PID 1 crashed", "output", words)
		}
		_ = process.Kill()
		_, _ = process.Wait()
		s.leaveGroup(d)
	}()
	if unmade != nil {
		s.Stop()
		return nil, explainFolder(unmade)
	}
	if err := client.SetUp(ctx, setup); err != nil {
		s.Stop()
		return nil, cmp.Or(ctx.Err(), thisHost().explain(err))
	}
	return s, nil
}

func (d Driver) setup(home *folder.Folder, root *image.Image, disk int64) (setup guest.Setup, err error) {
	setup = guest.Setup{ChangeUser: d.Owner != 0, Launcher: launcher(), Disk: disk}
	if setup.Filter, err = seccompFilter(); err == nil && disk > 0 {
		setup.Filter, err = withoutReserving(setup.Filter)
	}
	if err == nil && root != nil {
		setup.Image, err = filepath.Rel(home.Path, root.Root)
	}
	return setup, err
}

// launch starts the guest in new namespaces, with dir as its working folder.
func (d Driver) launch(dir string, control *os.File) (process *os.Process, err error) {
	uid, gid := os.Geteuid(), os.Getegid()
	if d.Owner != 0 {
		uid, gid = d.Owner, d.Owner
	}
	attributes := &os.ProcAttr{
		// Hundreds of guests may idle at once, so each keeps few threads and a small heap. A smaller
		// one would be collected before the first command has run.
		Env:   []string{"GOMAXPROCS=2", "GOGC=50"},
		Files: []*os.File{control, control, control},
		Sys: &syscall.SysProcAttr{
			Cloneflags:                 namespaces,
			UidMappings:                []syscall.SysProcIDMap{{ContainerID: guest.User, HostID: uid, Size: 1}},
			GidMappings:                []syscall.SysProcIDMap{{ContainerID: guest.User, HostID: gid, Size: 1}},
			GidMappingsEnableSetgroups: d.Owner != 0,
			AmbientCaps:                guest.Capabilities,
			Setsid:                     true,
		},
	}
	// Inside its namespace the guest may have no right to walk to dir, so it inherits the folder
	// from a thread that has a working folder of its own, and that ends with this goroutine.
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_FS)); err != nil {
			return
		}
		if err = os.NewSyscallError("chdir", unix.Chdir(dir)); err != nil {
			return
		}
		process, err = os.StartProcess("/proc/self/exe", []string{guest.Name}, attributes)
	}()
	<-done
	return process, err
}
