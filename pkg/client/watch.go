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
	return func(yield func(*eventv1.Event, error) bool) {
		wanted := true
		err := c.watch(ctx, runID, options, func(event *eventv1.Event) error {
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

var errEnough = errors.New("the caller has left the watch")

// watch records each event and hands it to take, until the run ends or either fails.
func (c *Client) watch(ctx context.Context, runID string, options WatchOptions, take func(*eventv1.Event) error) (err error) {
	defer func() {
		for _, recorder := range options.Recorders {
			// A recorder that failed to write may give the same error again.
			if cause := recorder.Flush(); cause != nil && !errors.Is(err, cause) {
				err = errors.Join(err, fmt.Errorf("flush the events of run %s: %w", runID, cause))
			}
		}
	}()
	// The caller's own error stays out of persist, to which an Unavailable would mean a lost stream.
	var stopped error
	w := watch{events: c.events, runID: runID, options: options, seq: options.AfterSeq, given: givenBytes{}}
	err = persist(ctx, func() error {
		err := w.follow(ctx, func(event *eventv1.Event) bool {
			if stopped = record(options.Recorders, event); stopped == nil {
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

// watch is the position that outlasts a connection.
type watch struct {
	events  eventv1.EventServiceClient
	runID   string
	options WatchOptions

	seq   int64
	given givenBytes
	lost  bool
}

// follow yields from one stream. It returns nil when the run has ended or the caller has had enough.
func (w *watch) follow(ctx context.Context, yield func(*eventv1.Event) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := w.events.WatchRun(ctx, &eventv1.WatchRunRequest{RunId: w.runID, AfterSeq: w.seq, Types: w.options.Types})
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
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if event, err = w.whole(ctx, event); err != nil {
				return err
			}
			w.seq = max(w.seq, event.GetSeq())
			if w.given.trim(event) && !yield(event) {
				return nil
			}
		}
	}
}

func (w *watch) whole(ctx context.Context, event *eventv1.Event) (*eventv1.Event, error) {
	if event.GetReference() == nil {
		return event, nil
	}
	reply, err := w.events.GetEvent(ctx, &eventv1.GetEventRequest{RunId: w.runID, Seq: event.GetSeq()})
	return reply.GetEvent(), err
}

func (w *watch) report(cause error) {
	lost := cause != nil
	if lost != w.lost && w.options.OnConnection != nil {
		w.options.OnConnection(cause)
	}
	w.lost = lost
}
