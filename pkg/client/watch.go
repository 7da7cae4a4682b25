package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// WatchOptions choose where a watch starts and what it yields.
type WatchOptions struct {
	// AfterSeq starts the watch after the event with this number.
	//
	// Defaults to 0, the run's beginning.
	AfterSeq int64

	// Types keeps only these types of event: a name such as "run.completed", a domain such as
	// "step.*", or "*".
	//
	// Defaults to every type, deltas too.
	Types []string

	// OnConnection is told the cause when the watch loses the server, and nil when it has it back.
	// It runs on the goroutine that ranges over the watch, or that listens.
	//
	// Defaults to nil, which reconnects in silence.
	OnConnection func(lost error)

	// Recorders get each event before the caller does, and are flushed when the watch closes, however
	// it does. One that fails ends the watch with its error. A loop that has left the watch cannot be
	// told of a flush that failed, so call Flush again there.
	//
	// Defaults to none.
	Recorders []Recorder
}

// Watch yields a run's events in order, with live deltas between them, and ends after the run's
// last event. An error ends the sequence.
//
// While the server is unavailable Watch reconnects, until ctx ends, and goes on with no gap and no
// duplicate. Every event is whole: none has a Reference as its payload. Deltas never repeat a byte,
// but they may stop short, so take a call's full result from the event that follows them. A
// delta.reset voids its attempt's deltas so far. If the attempt goes on, as when an alias moves to
// its next model, offsets start again from 0.
func (c *Client) Watch(ctx context.Context, runID string, options WatchOptions) iter.Seq2[*eventv1.Event, error] {
	return sequence(func(take taker) error { return c.watchRun(ctx, runID, options, take) })
}

// taker is handed a watch's events, and ends it with an error.
type taker func(*eventv1.Event) error

var errEnough = errors.New("the caller has left the watch")

func sequence(watch func(taker) error) iter.Seq2[*eventv1.Event, error] {
	return func(yield func(*eventv1.Event, error) bool) {
		wanted := true
		err := watch(func(event *eventv1.Event) error {
			if wanted = yield(event, nil); !wanted {
				return errEnough
			}
			return nil
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

func (c *Client) watchRun(ctx context.Context, runID string, options WatchOptions, take taker) error {
	w := &watch{what: "run " + runID, recorders: options.Recorders, onConnection: options.OnConnection}
	seq, given := options.AfterSeq, givenBytes{}
	return w.run(ctx, take, func(ctx context.Context, yield func(*eventv1.Event) bool) error {
		stream, err := c.events.WatchRun(ctx, &eventv1.WatchRunRequest{RunId: runID, AfterSeq: seq, Types: options.Types})
		if err != nil {
			return err
		}
		// A stream that was refused has no header, and Recv says why.
		if header, _ := stream.Header(); header != nil {
			w.report(nil)
		}
		for {
			reply, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			for _, event := range reply.GetEvents() {
				if event, err = c.whole(ctx, event); err != nil {
					return err
				}
				seq = max(seq, event.GetSeq())
				if given.trim(event) && !yield(event) {
					return nil
				}
			}
		}
	})
}

// whole fails once ctx has ended, so that a watch gives none of the events that it still holds.
func (c *Client) whole(ctx context.Context, event *eventv1.Event) (*eventv1.Event, error) {
	if event.GetReference() == nil {
		return event, ctx.Err()
	}
	reply, err := c.events.GetEvent(ctx, &eventv1.GetEventRequest{RunId: event.GetRunId(), Seq: event.GetSeq()})
	return reply.GetEvent(), err
}

// watch goes from one connection to the next.
type watch struct {
	// what is watched, for errors.
	what         string
	recorders    []Recorder
	onConnection func(lost error)
	lost         bool
}

// run records each event and hands it to take, until there are no more or either fails. follow yields from
// one stream, after what it has yielded before, and returns nil at the end or when yield says so.
func (w *watch) run(ctx context.Context, take taker, follow func(ctx context.Context, yield func(*eventv1.Event) bool) error) (err error) {
	defer func() {
		for _, recorder := range w.recorders {
			// A recorder that failed to write may give the same error again.
			if cause := recorder.Flush(); cause != nil && !errors.Is(err, cause) {
				err = errors.Join(err, fmt.Errorf("flush the events of %s: %w", w.what, cause))
			}
		}
	}()
	// The caller's own error stays out of persist, to which an Unavailable would mean a lost stream.
	var stopped error
	err = persist(ctx, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := follow(ctx, func(event *eventv1.Event) bool {
			if stopped = record(w.recorders, event); stopped == nil {
				stopped = take(event)
			}
			return stopped == nil
		})
		if status.Code(err) == codes.Unavailable {
			w.report(err)
		}
		return err
	})
	return cmp.Or(stopped, err)
}

func (w *watch) report(cause error) {
	lost := cause != nil
	if lost != w.lost && w.onConnection != nil {
		w.onConnection(cause)
	}
	w.lost = lost
}
