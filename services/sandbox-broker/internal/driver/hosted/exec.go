package hosted

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var (
	errUnwritten = errors.New("the command's script could not be written in the sandbox; check that its disk has room")
	errUnwatched = errors.New("the shell that watches the command ended before it; check that the sandbox's disk has room, and that the command kills only its own processes")
)

func (s *sandbox) Exec(ctx context.Context, command driver.Command) (driver.Exit, error) {
	if err := command.Check(); err != nil {
		return driver.Exit{}, err
	}
	mark, places := newMark(), s.places
	places.Output = scratch + "/" + mark
	start, err := startFunction(command, places)
	if err != nil {
		return driver.Exit{}, err
	}
	ctx, cancel := s.during(ctx)
	defer cancel(nil)
	if ctx.Err() != nil {
		return driver.Exit{}, context.Cause(ctx)
	}
	if command.Timeout > 0 {
		defer time.AfterFunc(command.Timeout, func() { cancel(driver.ErrTimeout) }).Stop()
	}

	exhausted := func(context.Context, int) error { return nil }
	if limited, ok := s.machine.(Limited); ok {
		exhausted = limited.Watch(ctx)
	}
	exit := driver.Exit{Output: places.Output}
	exit.Code, err = s.supervise(ctx, cancel, command, mark, start)
	switch {
	case errors.As(err, new(turnedAway)):
		return driver.Exit{}, err
	case err != nil:
		if errors.Is(err, errUnwatched) || errors.Is(err, errUnwritten) {
			err = cmp.Or(exhausted(ctx, -1), err)
		}
		_ = s.kill(cancelScript, mark)
		return driver.Exit{}, err
	case exit.Code != 0:
		err = exhausted(ctx, exit.Code)
	}
	if command.Sweep {
		err = cmp.Or(err, s.kill(killScript, mark))
	}
	return exit, err
}

// supervise returns when the command exits or ctx ends, and kills nothing.
func (s *sandbox) supervise(ctx context.Context, fail func(error), command driver.Command, mark, start string) (int, error) {
	input := io.Reader(strings.NewReader(command.Script + start))
	if command.Stdin != nil {
		input = io.MultiReader(input, command.Stdin)
	}
	token := rand.Text()
	stdout, stderr := newOutput(command.Stdout, token, fail), newOutput(command.Stderr, token, fail)
	defer stdout.detach()
	defer stderr.detach()
	// The supervisor outlives ctx, since it has the background processes' output to look after.
	supervised, hangUp := context.WithCancelCause(s.life)
	go func() {
		err := s.try(supervised, call{
			script: superviseScript, stdin: input, stdout: stdout, stderr: stderr,
			args: []string{launchScript, mark, scratch + "/" + mark, token, strconv.Itoa(len(command.Script)), strconv.Itoa(len(start))},
		})
		if err == nil || errors.As(err, new(*exitError)) {
			err = errUnwatched
		}
		hangUp(err)
	}()

	for _, output := range []*output{stdout, stderr} {
		select {
		case <-output.complete:
		case <-ctx.Done():
		case <-supervised.Done():
		}
	}
	switch cause := context.Cause(supervised); {
	case ctx.Err() != nil:
		time.AfterFunc(grace, func() { hangUp(nil) })
		return 0, context.Cause(ctx)
	case stdout.completed() && stderr.completed():
		go s.release(supervised, stderr.trailer)
		return outcome(command, stdout.trailer)
	case errors.Is(cause, errUnwatched) || errors.As(cause, new(turnedAway)):
		return 0, cause
	default:
		return 0, s.lose(cause)
	}
}

// release kills the relays if a background process keeps them going, to end the vendor's stream.
func (s *sandbox) release(supervised context.Context, relays string) {
	if Wait(supervised, grace) != nil {
		return
	}
	if err := s.try(supervised, call{script: `kill "$@" 2>/dev/null; exit 0`, args: strings.Fields(relays)}); err != nil && supervised.Err() == nil {
		s.log.Warn("the output of a background process could not be cut off", "error", err)
	}
}

func outcome(command driver.Command, trailer string) (int, error) {
	switch trailer {
	case "missing":
		return 0, driver.NoDir(command.WorkDir(), syscall.ENOENT)
	case "file":
		return 0, driver.NoDir(command.WorkDir(), syscall.ENOTDIR)
	case "locked":
		return 0, driver.NoDir(command.WorkDir(), syscall.EACCES)
	case "interpreter":
		return 0, driver.NoInterpreter(command.Interpreter[0])
	}
	code, err := strconv.ParseUint(trailer, 10, 8)
	if err != nil {
		return 0, errUnwritten
	}
	return int(code), nil
}
