package native

import (
	"context"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/cgroup"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/stdio"
)

// stranger is the host's user and group for the sandboxes of a broker that runs as root. As root
// they would own the host's /proc/sys, devices and private files, even with no capability.
// Distributions give this id to no account, and a container's 65,536 ids still include it.
const stranger = 65533

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

var places = driver.Places{
	Path: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	Home: guest.Home, Temp: "/tmp", Attachments: driver.Attachments, Output: guest.Output,
}

func newStore(dir string) *folder.Store {
	store := &folder.Store{Dir: dir, Kept: guest.Layers, Scratch: guest.Scratch}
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

type sandbox struct {
	*guest.Client
	*folder.Folder
	process *os.Process
	group   *cgroup.Group
	// life ends once the guest is gone, and with it every process of the sandbox.
	life context.Context
}

func (d Driver) start(ctx context.Context, id driver.ID, spec driver.Spec, open opener) (driver.Sandbox, error) {
	filter, err := seccompFilter()
	if err != nil {
		return nil, err
	}
	home, err := open(id)
	if err != nil {
		return nil, explainFolder(err)
	}
	group, err := d.newGroup(spec.Limits)
	if err != nil {
		return nil, err
	}
	client, control, err := guest.NewClient()
	if err != nil {
		d.removeGroup(group)
		return nil, err
	}
	process, err := d.launch(home.Path, control)
	_ = control.Close()
	if err != nil {
		client.Wait()
		d.removeGroup(group)
		return nil, thisHost().explain(err)
	}

	life, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		if words := client.Wait(); words != "" {
			d.log.Error("a sandbox's PID 1 crashed", "folder", home.Path, "output", words)
		}
		_ = process.Kill()
		_, _ = process.Wait()
		d.removeGroup(group)
	}()
	s := &sandbox{client, home, process, group, life}
	if err := client.SetUp(ctx, guest.Setup{ChangeUser: d.Owner != 0, Filter: filter}); err != nil {
		s.Stop()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, thisHost().explain(err)
	}
	return s, nil
}

// launch starts the guest in new namespaces, with dir as its working folder.
func (d Driver) launch(dir string, control *os.File) (process *os.Process, err error) {
	uid, gid := os.Geteuid(), os.Getegid()
	if d.Owner != 0 {
		uid, gid = d.Owner, d.Owner
	}
	attributes := &os.ProcAttr{
		// Hundreds of guests may idle at once, so each keeps few threads and a small heap.
		Env:   []string{"GOMAXPROCS=2", "GOGC=25"},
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

func (s *sandbox) Exec(ctx context.Context, command driver.Command) (driver.Exit, error) {
	if err := command.Check(); err != nil {
		return driver.Exit{}, err
	}
	return s.Folder.Exec(command.Script, func(script, output string) (int, error) {
		process := guest.Process{
			Interpreter: command.Interpreter, Env: command.Variables(places), Dir: command.WorkDir(),
			Script: "/" + script, Output: "/" + output, Sweep: command.Sweep,
		}
		return stdio.Run(ctx, s.life, command, func(ctx context.Context, files [3]*os.File) (int, error) {
			// Writing to /dev/stderr opens the pipe again, as a user who may not be its owner.
			for _, file := range files {
				if err := file.Chmod(0o666); err != nil {
					return 0, err
				}
			}
			return s.nameLimit(func() (int, error) { return s.Run(ctx, process, files, s.group.Procs) })
		})
	})
}

func (s *sandbox) Stop() {
	_ = s.process.Kill()
	<-s.life.Done()
}

func (s *sandbox) Stopped() bool {
	return s.life.Err() != nil
}
