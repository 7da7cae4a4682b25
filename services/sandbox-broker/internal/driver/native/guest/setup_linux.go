package guest

import (
	"fmt"
	"math"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// User is the user and group of everything in a sandbox, and the only ones mapped into it.
	User = 1000
	// Home is that user's home.
	Home = "/home/sandbox"

	hostname = "sandbox"
)

// Capabilities are what the guest needs in its user namespace. No command gets any.
var Capabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_SETPCAP,
	unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER,
	// Overlayfs acts with the rights of whoever mounted it.
	unix.CAP_DAC_READ_SEARCH, unix.CAP_CHOWN, unix.CAP_FSETID,
}

// Setup is what the guest needs to build a sandbox. It starts in the sandbox's folder on the host.
type Setup struct {
	// ChangeUser says that the guest starts as the host's root, and must become User.
	ChangeUser bool
	// Filter is the seccomp program of every command.
	Filter []unix.SockFilter
	// Launcher is a static program that executes its arguments.
	Launcher []byte
	// Image is the path, from the sandbox's folder, of its root file system. Empty means the host's programs.
	Image string
	// Disk is the sandbox's limit in bytes, or 0.
	Disk int64

	// image and layers are the guest's descriptors of Image and of the folder that holds Layers.
	image, layers int
}

// Step is a part of the set-up, worded to follow "failed".
type Step string

// The steps whose failure has a cause of its own.
const (
	StepRoot  Step = "mounting the sandbox's files"
	StepLocal Step = "mounting /usr/local"
	StepProc  Step = "mounting /proc"
)

type step struct {
	name Step
	do   func() error
}

func (s *Setup) steps() []step {
	// Each overlay makes files on the host's disk, which may be busy, so the two are mounted at once.
	local := make(localMount, 1)
	system := []step{
		{StepLocal, local.begin},
		{StepRoot, mountRoot},
		{"mounting the host's programs", mountPrograms},
		{"building /etc", mountEtc},
		{StepLocal, local.finish},
	}
	if s.Image != "" {
		system = []step{{StepRoot, s.mountImage}}
	}
	return slices.Concat([]step{
		{"finding the image", s.openImage},
		{"changing user", s.becomeUser},
		{"shielding PID 1", shield},
		{"preparing the mounts", prepareMounts},
		{"preparing the disk limit", s.openLayers},
	}, system, []step{
		{"building /dev", mountDev},
		{"building /mnt", s.mountMnt},
		{StepProc, mountProc},
		{"leaving the host's files", pivot},
		{"setting up the network", setUpNetwork},
	})
}

func (s *Setup) apply() error {
	for _, step := range s.steps() {
		if err := step.do(); err != nil {
			failure := toWire(fmt.Errorf("%s: %w", step.name, err))
			failure.Step = step.name
			return failure
		}
	}
	return nil
}

// becomeUser keeps the capabilities, because the user that it leaves is not this namespace's root.
func (s *Setup) becomeUser() error {
	unix.Umask(0o022)
	if !s.ChangeUser {
		return nil
	}
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setresgid(User, User, User); err != nil {
		return err
	}
	return syscall.Setresuid(User, User, User)
}

// shield puts the guest, and what it inherited, out of reach of commands, which run as the same user.
func shield() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	// The kernel drops a signal that a namespace sends to its PID 1 unless there is a handler, and
	// Go installs one for each. SIGURG, with which it preempts goroutines, does no harm.
	const lastSignal, maskSize = 64, 8
	var byDefault [4]uint64
	for signal := unix.Signal(1); signal <= lastSignal; signal++ {
		switch signal {
		case unix.SIGKILL, unix.SIGSTOP, unix.SIGURG:
			continue
		}
		if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0); errno != 0 {
			return errno
		}
	}
	return nil
}

func setUpNetwork() error {
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
