// Package stdio connects a process on this host to a command's input, output and time-out.
package stdio

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// largestPipe is the most that an unprivileged process can make a pipe hold, and so the most that
// a script can have written and we not yet read.
const largestPipe = 1 << 20

// Process runs a program on these standard input, output and error, and returns its exit code.
// When ctx ends first, it kills the program with its descendants.
type Process func(ctx context.Context, files [3]*os.File) (int, error)

// Run runs a process as driver.Sandbox's Exec describes. What its background processes write
// later is dropped, until sandbox ends.
func Run(ctx, sandbox context.Context, command driver.Command, process Process) (int, error) {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	defer context.AfterFunc(sandbox, func() { kill(driver.ErrStopped) })()
	if command.Timeout > 0 {
		defer time.AfterFunc(command.Timeout, func() { kill(driver.ErrTimeout) }).Stop()
	}

	ours, theirs, err := pipes()
	if err != nil {
		return 0, err
	}
	go func() {
		if command.Stdin != nil {
			// A script need not read its input.
			_, _ = io.Copy(ours[0], command.Stdin)
		}
		_ = ours[0].Close()
	}()
	var copying sync.WaitGroup
	for i, to := range []io.Writer{command.Stdout, command.Stderr} {
		copying.Go(func() {
			if err := copyOutput(to, ours[1+i]); err != nil {
				kill(err)
			}
		})
	}

	code, err := process(ctx, theirs)
	closeAll(theirs[:]...)
	closeAll(ours[0])
	for _, pipe := range ours[1:] {
		_ = pipe.SetReadDeadline(time.Now())
	}
	copying.Wait()
	for _, pipe := range ours[1:] {
		go discard(sandbox, pipe)
	}
	if cause := context.Cause(ctx); cause != nil {
		return 0, cause
	}
	return code, err
}

func pipes() (ours, theirs [3]*os.File, err error) {
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			closeAll(append(ours[:], theirs[:]...)...)
			return ours, theirs, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	return ours, theirs, nil
}

// copyOutput copies until the pipe's deadline says that the script has exited, and then what the
// pipe still holds. It cannot wait for the pipe's end, which a background process may keep open.
func copyOutput(to io.Writer, pipe *os.File) error {
	if _, err := io.Copy(to, pipe); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.LimitReader(waiting{raw}, largestPipe))
	return err
}

// waiting reads what a pipe holds now.
type waiting struct {
	pipe syscall.RawConn
}

func (w waiting) Read(buffer []byte) (n int, err error) {
	if err := w.pipe.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// discard keeps a pipe open and empty, so that its writers neither block nor die of SIGPIPE.
func discard(sandbox context.Context, pipe *os.File) {
	defer pipe.Close()
	defer context.AfterFunc(sandbox, func() { closeAll(pipe) })()
	_ = pipe.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, pipe)
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
