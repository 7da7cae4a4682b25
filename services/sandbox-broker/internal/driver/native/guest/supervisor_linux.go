package guest

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/program"
)

// supervisor runs commands, and reaps them along with every orphan of the sandbox.
type supervisor struct {
	setup *Setup

	// mu is held from a fork until the child is in exits, so that it is not reaped as an orphan.
	mu    sync.Mutex
	exits map[int]chan<- int
	// forked wakes the reaper when it has no child to wait for.
	forked chan struct{}
}

func newSupervisor(setup *Setup) *supervisor {
	s := &supervisor{setup: setup, exits: map[int]chan<- int{}, forked: make(chan struct{}, 1)}
	go func() {
		for {
			if err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); errors.Is(err, unix.ECHILD) {
				<-s.forked
			}
			s.reap()
		}
	}()
	return s
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		// A child that asked to be traced reports its stops as well.
		if exit, ok := s.exits[pid]; ok && !status.Stopped() {
			exit <- program.ExitCode(status)
			delete(s.exits, pid)
		}
	}
}

// run returns a process's exit code. If cancelled closes first, it kills all that the process started.
func (s *supervisor) run(process Process, fds []int, cancelled <-chan struct{}) (int, error) {
	var (
		pid    int
		mounts *os.File
		exit   = make(chan int, 1)
	)
	err := onOwnThread(func() (err error) {
		if mounts, err = process.enterMounts(); err != nil {
			return err
		}
		if err := confine(s.setup.Filter); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if pid, err = process.start(fds, s.setup.Disk); err == nil {
			s.exits[pid] = exit
			select {
			case s.forked <- struct{}{}:
			default:
			}
		}
		return err
	})
	defer mounts.Close()
	if err != nil {
		return 0, err
	}
	select {
	case code := <-exit:
		if process.Sweep {
			killMembers(mounts)
		}
		return code, nil
	case <-cancelled:
		_ = unix.Kill(-pid, unix.SIGKILL)
		killMembers(mounts)
		return <-exit, nil
	}
}

// killMembers kills every process in a command's mount namespace. A daemon leaves its parent and its
// process group, but the seccomp filter lets nothing leave that.
func killMembers(mounts *os.File) {
	namespace, err := mounts.Stat()
	if err != nil {
		return
	}
	killed := map[int]bool{1: true}
	for found := true; found; {
		found = false
		// Threads are searched, since a process whose first thread has ended shows no namespace.
		threads, _ := fs.Glob(os.DirFS("/"), "proc/[0-9]*/task/*")
		for _, thread := range threads {
			pid, _ := strconv.Atoi(strings.Split(thread, "/")[1])
			if theirs, err := os.Stat("/" + thread + "/ns/mnt"); err == nil && !killed[pid] && os.SameFile(namespace, theirs) {
				_ = unix.Kill(pid, unix.SIGKILL)
				killed[pid], found = true, true
			}
		}
	}
}
