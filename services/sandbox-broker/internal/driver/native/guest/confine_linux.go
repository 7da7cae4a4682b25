package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/program"
)

// launcher starts every command. Were the guest to execute a file that commands can write or that an
// image brought, a first line of #!/proc/self/exe would hand them the broker's binary on the host.
// This one is Setup.Launcher: read-only, and in need of no other file.
const launcher = "/mnt/.launcher"

// Process is a command, in the guest's terms.
type Process struct {
	Interpreter []string
	Env         map[string]string
	Dir         string
	// Script and Output are the guest's paths of what the command sees as Script and Output.
	Script, Output string
	Sweep          bool
}

// onOwnThread runs a function on a thread that ends with it. Mounts, capabilities and seccomp
// filters belong to a thread, so the function may give up its own and the guest keeps all.
func onOwnThread(function func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- function()
	}()
	return <-done
}

// enterMounts gives the thread the command's view of the files, and returns that mount namespace.
func (p Process) enterMounts() (*os.File, error) {
	if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
		return nil, os.NewSyscallError("unshare", err)
	}
	if err := cmp.Or(
		bind(p.Script, Script, readOnly),
		bind(p.Output, Output, writable),
		restrict(driver.Attachments, readOnly),
		unix.Unmount(commands, unix.MNT_DETACH),
	); err != nil {
		return nil, err
	}
	return os.Open("/proc/thread-self/ns/mnt")
}

// confine takes from the thread, and from all that it starts, every privilege.
func confine(filter []unix.SockFilter) error {
	// The kernel answers EINVAL past the last capability that it knows.
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return fmt.Errorf("dropping capabilities: %w", err)
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	loadable := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&loadable))); errno != 0 {
		return fmt.Errorf("loading the seccomp filter: %w", errno)
	}
	return nil
}

// start starts the process from a thread that is confined. No file of its can pass largestFile, unless that is 0.
func (p Process) start(fds []int, largestFile int64) (pid int, err error) {
	if err := changeDir(p.Dir); err != nil {
		return 0, driver.NoDir(p.Dir, err)
	}
	path, err := program.Find(p.Interpreter[0], p.Dir, p.Env)
	if err != nil {
		return 0, err
	}
	pipes, cgroups := fds[:3], fds[3:]
	limited := len(cgroups) > 0 || largestFile > 0
	attributes := &syscall.ProcAttr{Env: program.Environ(p.Env), Sys: &syscall.SysProcAttr{Setsid: true, Ptrace: limited}}
	for _, fd := range pipes {
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	args := append(append([]string{launcher, path}, p.Interpreter[1:]...), Script)
	switch pid, err = syscall.ForkExec(launcher, args, attributes); {
	case errors.Is(err, unix.E2BIG):
		return 0, driver.ErrTooMuchEnv
	case errors.Is(err, unix.EPERM) && limited:
		return 0, errors.New("the sandbox's limits cannot be enforced, because the host forbids ptrace; set kernel.yama.ptrace_scope to 0 or 1")
	case err != nil:
		return 0, fmt.Errorf("starting %s: %w", launcher, err)
	case limited:
		return pid, admit(pid, cgroups, largestFile)
	}
	return pid, nil
}

// changeDir refuses the links of /proc, which here would lead to the guest's own descriptors.
func changeDir(dir string) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS,
	})
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fchdir(fd)
}
