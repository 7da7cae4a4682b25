// Package across serves watches across runs, from the EVENTS stream, whose events are already fit to leave the
// mesh. Each watch pulls through a consumer of its own, so one that stalls holds up no other.
package across

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// pullBytes and batchEvents bound what a stalled watch holds. An event in EVENTS has about 64 KiB at most.
	pullBytes   = 512 << 10
	batchEvents = 32
)

var errTooOld = status.Error(codes.OutOfRange,
	"events after the cursor are no longer kept (events.max_age, events.max_count); list the runs to catch up, and watch with no cursor")

// Watch is one caller's watch.
type Watch struct {
	JetStream jetstream.JetStream
	Cursors   Cursors
	// Subjects and Types choose the events.
	Subjects string
	Types    event.Filter
	// KeepAlive is how often a quiet watch tells how far it has come.
	KeepAlive time.Duration
	Send      func(*eventv1.WatchEventsResponse) error

	stream jetstream.Stream
	// at is the place in EVENTS up to which nothing more is to be sent.
	at uint64
}

// Run sends what comes after a cursor, or with none what comes from now, until ctx ends or something fails.
func (w *Watch) Run(ctx context.Context, cursor string) error {
	if err := w.begin(ctx, cursor); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	messages := make(chan jetstream.Msg, batchEvents)
	go func(after uint64) { stop(w.pull(ctx, after, messages)) }(w.at)

	err := w.tell(nil)
	for ticks := time.Tick(w.KeepAlive); err == nil; {
		select {
		case first := <-messages:
			err = w.deliver(ctx, first, messages)
		case <-ticks:
			if err = w.skipAhead(ctx); err == nil {
				err = w.tell(nil)
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// begin accepts a place that EVENTS has yet to reach, as after a power cut: the journal gives each event the same again.
func (w *Watch) begin(ctx context.Context, cursor string) (err error) {
	if w.stream, err = w.JetStream.Stream(ctx, topology.EventsStream); err != nil {
		return fmt.Errorf("opening EVENTS: %w", err)
	}
	if cursor == "" {
		w.at = w.stream.CachedInfo().State.LastSeq
		return nil
	}
	if w.at, err = w.Cursors.place(cursor); err != nil {
		return err
	}
	return w.checkKept(ctx)
}

func (w *Watch) pull(ctx context.Context, after uint64, messages chan<- jetstream.Msg) error {
	consumer, err := w.JetStream.OrderedConsumer(ctx, topology.EventsStream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{w.Subjects}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		InactiveThreshold: 10 * time.Second,
	})
	if err != nil {
		return fmt.Errorf("following EVENTS: %w", err)
	}
	pulled, err := consumer.Messages(jetstream.PullMaxBytes(pullBytes), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return fmt.Errorf("following EVENTS: %w", err)
	}
	defer pulled.Stop()
	for {
		message, err := pulled.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("following EVENTS: %w", err)
		}
		select {
		case messages <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// deliver sends a message's event, with those that are ready behind it.
func (w *Watch) deliver(ctx context.Context, first jetstream.Msg, more <-chan jetstream.Msg) error {
	batch := []jetstream.Msg{first}
	for len(more) > 0 && len(batch) < batchEvents {
		batch = append(batch, <-more)
	}
	var events []*eventv1.Event
	reached, jumped := w.at, false
	for _, message := range batch {
		metadata, err := message.Metadata()
		if err != nil {
			return err
		}
		place, e := metadata.Sequence.Stream, &eventv1.Event{}
		if place <= reached {
			continue
		} else if err := proto.Unmarshal(message.Data(), e); err != nil {
			return status.Errorf(codes.DataLoss, "the message %d of EVENTS is no event: %v", place, err)
		}
		if reached, jumped = place, jumped || place > reached+1; w.Types.Admits(e.GetType()) {
			e.Cursor = new(w.Cursors.of(place))
			events = append(events, e)
		}
	}
	// A consumer passes in the same silence over others' events, and over those that have aged out.
	if jumped {
		if err := w.checkKept(ctx); err != nil {
			return err
		}
	}
	if w.at = reached; len(events) == 0 {
		return nil
	}
	return w.tell(events)
}

// skipAhead passes over others' events, so that the cursor of a quiet watch does not grow old.
func (w *Watch) skipAhead(ctx context.Context) error {
	info, err := w.stream.Info(ctx)
	if err != nil {
		return fmt.Errorf("reading EVENTS: %w", err)
	}
	end := info.State.LastSeq
	if end <= w.at {
		return nil
	}
	if _, err := w.stream.GetMsg(ctx, w.at+1, jetstream.WithGetMsgSubject(w.Subjects)); err == nil {
		return nil
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return fmt.Errorf("reading EVENTS: %w", err)
	}
	if err := w.checkKept(ctx); err != nil {
		return err
	}
	w.at = end
	return nil
}

// checkKept fails unless EVENTS still reaches back to where the watch is.
func (w *Watch) checkKept(ctx context.Context) error {
	info, err := w.stream.Info(ctx)
	if err != nil {
		return fmt.Errorf("reading EVENTS: %w", err)
	} else if info.State.FirstSeq > w.at+1 {
		return errTooOld
	}
	return nil
}

func (w *Watch) tell(events []*eventv1.Event) error {
	return w.Send(&eventv1.WatchEventsResponse{Events: events, Cursor: w.Cursors.of(w.at)})
}
