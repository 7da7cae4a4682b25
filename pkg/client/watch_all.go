package client

import (
	"context"
	"iter"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// WatchAllOptions choose where a watch across runs starts and what it yields.
type WatchAllOptions struct {
	// Workflow keeps only the runs of the workflow with this name.
	//
	// Defaults to all.
	Workflow string

	// Cursor starts the watch after an event's cursor, or one that OnCursor was told.
	//
	// Defaults to now.
	Cursor string

	// OnCursor is told how far the caller has come: first when the watch has begun, and also while it
	// is quiet. It runs on the goroutine that ranges over the watch, or that listens.
	//
	// Defaults to nil.
	OnCursor func(cursor string)

	// Types, OnConnection and Recorders are those of [WatchOptions].
	Types        []string
	OnConnection func(lost error)
	Recorders    []Recorder
}

// WatchAll is [Client.Watch] for all the tenant's runs. It has no deltas, and ends only with an error,
// which is OutOfRange if it would otherwise leave out events that the server no longer keeps.
func (c *Client) WatchAll(ctx context.Context, options WatchAllOptions) iter.Seq2[*eventv1.Event, error] {
	return sequence(func(take taker) error { return c.watchAll(ctx, options, take) })
}

// ListenAll is [Client.Listen] for [Client.WatchAll].
func (c *Client) ListenAll(ctx context.Context, listeners *Listeners, options WatchAllOptions) error {
	return listeners.serve(ctx, func(take taker) error { return c.watchAll(ctx, options, take) })
}

func (c *Client) watchAll(ctx context.Context, options WatchAllOptions, take taker) error {
	w := &watch{what: "the runs", recorders: options.Recorders, onConnection: options.OnConnection}
	cursor := options.Cursor
	return w.run(ctx, take, func(ctx context.Context, yield func(*eventv1.Event) bool) error {
		stream, err := c.events.WatchEvents(ctx, &eventv1.WatchEventsRequest{Workflow: options.Workflow, Types: options.Types, Cursor: cursor})
		if err != nil {
			return err
		}
		for {
			reply, err := stream.Recv()
			if err != nil {
				return err
			}
			w.report(nil)
			for _, sent := range reply.GetEvents() {
				event, err := c.whole(ctx, sent)
				if status.Code(err) == codes.NotFound {
					// Its run has been deleted since.
					continue
				} else if err != nil {
					return err
				}
				if cursor, event.Cursor = sent.GetCursor(), sent.Cursor; !yield(event) {
					return nil
				}
			}
			if cursor = reply.GetCursor(); options.OnCursor != nil {
				options.OnCursor(cursor)
			}
		}
	})
}
