package command

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// pause is the time between two looks at something that the operator must mend.
const pause = 500 * time.Millisecond

// UntilStored repeats a transfer for as long as NATS fails it. To give up the attempt instead would
// repeat a command that has finished.
func (r *Runner) UntilStored(ctx context.Context, id driver.ID, transfer func() error) error {
	for first := true; ; first = false {
		err := transfer()
		if !errors.As(err, new(files.StorageError)) || ctx.Err() != nil {
			return err
		}
		if first {
			r.Node.Log.WarnContext(ctx, "a command waits for the file store; check that NATS is running and that its disk has room", "run", id.Name, "error", err)
		}
		if !rest(ctx) {
			return ctx.Err()
		}
	}
}

// noRoomError is a full disk that is known to lack room for so many bytes.
type noRoomError struct {
	bytes int64
	error
}

func (e noRoomError) Unwrap() error { return e.error }

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// awaitRoom holds an attempt that met a full disk, so that its repeat does not meet it too.
func (r *Runner) awaitRoom(ctx context.Context, id driver.ID, provider driver.Driver, cause error) {
	r.Node.Log.ErrorContext(ctx, "the sandbox-broker's disk is full; free some space, and the run's command will be repeated", "run", id.Name, "error", cause)
	lacking, _ := errors.AsType[noRoomError](cause)
	for rest(ctx) {
		if provider.CheckRoom(lacking.bytes) == nil {
			return
		}
	}
}

// rest waits for one pause, and reports whether ctx outlasted it.
func rest(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
