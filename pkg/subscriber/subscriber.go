// Package subscriber reads a tenant's events from the EVENTS stream through a durable consumer.
//
// Events come one at a time and in order. Each is acknowledged after its handler returns nil, and
// the next comes only once NATS has confirmed that. So a subscriber that is stopped and started
// again gets every event once.
//
// A crash is different. If the process dies after the handler did its work and before the
// acknowledgement arrived, the next start gets that one event again. A run's id and an event's seq
// name an event for good: store the latest seq of each run together with the work, and ignore an
// event whose seq is not above it.
//
// A fork or a retry begins with copies of its source's events. They are no news, so by default the
// handler gets none of them, and such a run's seq leaps from run.started to run.forked.
package subscriber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

const (
	defaultRedeliverAfter = 5 * time.Second
	fanoutPatience        = 30 * time.Second
	ackTimeout            = 5 * time.Second
)

// Handler does the work for one event. It may take as long as it needs.
type Handler func(ctx context.Context, event *eventv1.Event) error

// Options adjusts a subscriber. The zero value gets all that happens in the tenant. A subscriber
// that is started again with other options keeps its position in the stream.
type Options struct {
	// Workflow chooses the runs of the workflow with this name. Empty means all.
	Workflow string
	// Run chooses the run with this id. Empty means all.
	Run string
	// Type chooses one type, such as "run.failed", or one domain, such as "step.*". Empty means all.
	Type string
	// Inherited also chooses the events that a fork or a retry has from its source, for a handler
	// that keeps whole histories. The default leaves them out, since their work has been done.
	Inherited bool
	// RedeliverAfter is how long NATS holds back the event that a dead subscriber was handling,
	// and so all events after it. The default is 5 seconds.
	RedeliverAfter time.Duration
	// NATS adds options to the connection, such as a client certificate. A tls:// URL needs none:
	// it trusts the system's CAs, and those in the file that RUNMESH_CA_FILE names.
	NATS []nats.Option
}

// Run calls handle for each event, from the oldest that the stream keeps or from where this
// subscriber stopped. It outlasts outages of NATS, and returns nil when ctx ends. If handle fails,
// Run returns that error, and the event is the first that the next start gets. Once the API key behind
// the credentials has ended, it returns [nats.ErrAuthorization].
func Run(ctx context.Context, credentials *eventv1.NatsCredentials, options Options, handle Handler) error {
	filter, err := options.subject(credentials)
	if err != nil {
		return err
	}
	conn, err := connect(credentials, options.NATS)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	s := &session{handle: handle, inherited: options.Inherited, redeliverAfter: cmp.Or(options.RedeliverAfter, defaultRedeliverAfter)}
	consumer, err := createConsumer(ctx, js, credentials.GetStream(), jetstream.ConsumerConfig{
		Durable:       credentials.GetConsumer(),
		FilterSubject: filter,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       s.redeliverAfter,
		// With more, a later event could overtake one that waits to be delivered again.
		MaxAckPending: 1,
	})
	if err == nil {
		err = s.consume(ctx, consumer)
	} else {
		err = fmt.Errorf("creating the consumer %s: %w", credentials.GetConsumer(), err)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	if last := conn.LastError(); err != nil && errors.Is(last, nats.ErrAuthorization) {
		return explain(credentials, last)
	}
	return err
}

// createConsumer waits a while for the event-fanout, which makes consumers and may be restarting.
func createConsumer(ctx context.Context, js jetstream.JetStream, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	for start := time.Now(); ; {
		consumer, err := js.CreateOrUpdateConsumer(ctx, stream, config)
		if !errors.Is(err, nats.ErrNoResponders) {
			return consumer, err
		} else if time.Since(start) > fanoutPatience {
			return nil, fmt.Errorf("%w; check that the mesh's event-fanout is running", err)
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

type session struct {
	handle         Handler
	inherited      bool
	redeliverAfter time.Duration
	// handled is the stream sequence of the latest event that was handled, which comes again if
	// NATS lost its acknowledgement.
	handled uint64
}

func (s *session) consume(ctx context.Context, consumer jetstream.Consumer) error {
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1), jetstream.WithMessagesErrOnMissingHeartbeat(false))
	if err != nil {
		return fmt.Errorf("reading events: %w", err)
	}
	defer messages.Stop()
	for ctx.Err() == nil {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("reading events: %w", err)
		}
		if err := s.deliver(ctx, message); err != nil {
			_ = message.Nak()
			return err
		}
		if err := acknowledge(ctx, message); err != nil && ctx.Err() != nil {
			return fmt.Errorf("NATS did not confirm the last event, so the next start may get it again: %w", err)
		}
	}
	return nil
}

func (s *session) deliver(ctx context.Context, message jetstream.Msg) error {
	position, err := message.Metadata()
	if err != nil || position.Sequence.Stream <= s.handled {
		return err
	}
	event := &eventv1.Event{}
	if err := proto.Unmarshal(message.Data(), event); err != nil {
		return fmt.Errorf("the message on %s is not an event: %w", message.Subject(), err)
	}
	if event.GetInherited() && !s.inherited {
		return nil
	}
	defer s.hold(message)()
	if err := s.handle(ctx, event); err != nil {
		return fmt.Errorf("handling the event %d of the run %s: %w", event.GetSeq(), event.GetRunId(), err)
	}
	s.handled = position.Sequence.Stream
	return nil
}

// hold tells NATS that a message is being worked on, until release is called.
func (s *session) hold(message jetstream.Msg) (release func()) {
	released := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(s.redeliverAfter / 3):
				_ = message.InProgress()
			case <-released:
				return
			}
		}
	}()
	return func() { close(released) }
}

// acknowledge goes on after ctx has ended, since the event has been handled.
func acknowledge(ctx context.Context, message jetstream.Msg) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackTimeout)
	defer cancel()
	return message.DoubleAck(ctx)
}
