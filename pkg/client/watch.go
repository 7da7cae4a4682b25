package client

import (
	"context"
	"errors"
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
	// It runs on the goroutine that ranges over the watch.
	//
	// Defaults to nil, which reconnects in silence.
	OnConnection func(lost error)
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
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		w := watch{events: c.events, runID: runID, options: options, seq: options.AfterSeq, given: givenBytes{}}
		err := persist(ctx, func() error {
			err := w.follow(ctx, yield)
			if status.Code(err) == codes.Unavailable {
				w.report(err)
			}
			return err
		})
		if err != nil {
			yield(nil, err)
		}
	}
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
func (w *watch) follow(ctx context.Context, yield func(*eventv1.Event, error) bool) error {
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
			if event, err = w.whole(ctx, event); err != nil {
				return err
			}
			w.seq = max(w.seq, event.GetSeq())
			if w.given.trim(event) && !yield(event, nil) {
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
