package guest

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// admit moves a child that this thread traces into some cgroups, and lets it go. The child stops as
// it executes the launcher, so nothing of the command runs outside them. The guest itself stays
// out, where a command can neither have it killed nor leave it without a thread.
func admit(pid int, cgroups []int) (err error) {
	defer func() {
		if err != nil {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}()
	// The child is left to the reaper, in case it was killed before it could stop.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	for _, procs := range cgroups {
		if err == nil {
			_, err = unix.Write(procs, []byte(strconv.Itoa(pid)))
		}
	}
	if err == nil {
		err = unix.PtraceDetach(pid)
	}
	if err != nil {
		return fmt.Errorf("putting the command under the sandbox's limits: %w", err)
	}
	return nil
}
