package guest

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// admit moves a child that this thread traces under its limits, and lets it go. The child stops as
// it executes the launcher, so nothing of the command runs outside them. The guest itself stays
// out, where a command can neither have it killed nor leave it without a thread.
func admit(pid int, cgroups []int, largestFile int64) (err error) {
	// The child is left to the reaper, in case it was killed before it could stop.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	for _, procs := range cgroups {
		if err == nil {
			err = move(pid, procs)
		}
	}
	if err == nil && largestFile > 0 {
		// This thread's seccomp filter lets it set no limit of another process.
		err = onOwnThread(func() error { return lowerLimit(pid, unix.RLIMIT_FSIZE, uint64(largestFile)) })
	}
	if err == nil {
		err = unix.PtraceDetach(pid)
	}
	if err == nil {
		return nil
	}
	_ = unix.Kill(pid, unix.SIGKILL)
	// A command that a limit killed on its way in ends like any other that is killed.
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return fmt.Errorf("putting the command under the sandbox's limits: %w", err)
}

// move relies on the kernel to judge by the user and the cgroup namespace of the broker, which opened
// the file. By the guest's own, cgroups v2 allows no move to a cgroup beside the guest's.
func move(pid, procs int) error {
	_, err := unix.Write(procs, []byte(strconv.Itoa(pid)))
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("the kernel refused to move it to its cgroup (%w); use Linux 5.16 or later, and let the broker write its own cgroup.procs", err)
	}
	return err
}

func lowerLimit(pid, resource int, most uint64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, resource, nil, &limit); err != nil {
		return err
	}
	return unix.Prlimit(pid, resource, &unix.Rlimit{Cur: min(limit.Cur, most), Max: min(limit.Max, most)}, nil)
}
