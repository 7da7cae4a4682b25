package workers

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
)

const (
	// pullTime is how long a request for tickets stands, and so how soon one that NATS lost is renewed.
	pullTime = 5 * time.Second
	// retryPause is how long a ticket that could not be used stays out of the way.
	retryPause = time.Second
	// crowdedPause is the same for one whose place was claimed while it was on its way.
	crowdedPause = 50 * time.Millisecond
)

// feed takes as many tickets from a session's queue as it has free places, until ctx ends.
func (h *Hub) feed(ctx context.Context, s *session) error {
	consumer, err := h.queues.open(ctx, s.worker.Tenant, s.queue)
	if err != nil {
		return err
	}
	s.noteBacklog(consumer.CachedInfo().NumPending+uint64(consumer.CachedInfo().NumAckPending) > 0)
	for err == nil {
		if s.freePlaces() <= 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-s.freed:
			}
		}
		// Even if a claim has taken the place by now, or tickets could wait unseen behind claims for ever.
		err = h.pull(ctx, s, consumer, max(s.freePlaces(), 1))
	}
	return err
}

func (h *Hub) pull(ctx context.Context, s *session, consumer jetstream.Consumer, count int) error {
	pulling, cancel := context.WithTimeout(ctx, pullTime)
	defer cancel()
	batch, err := consumer.Fetch(count, jetstream.FetchContext(pulling))
	if err != nil {
		return err
	}
	for message := range batch.Messages() {
		ticket := &effectv1.Ticket{}
		switch {
		case proto.Unmarshal(message.Data(), ticket) != nil:
			_ = message.Term()
		case s.reserve(attemptID(ticket)):
			about, err := message.Metadata()
			s.noteBacklog(err != nil || about.NumPending > 0)
			go h.assign(s, ticket, message)
		case s.held(attemptID(ticket)) != nil:
			_ = message.Ack()
		case ctx.Err() != nil:
			_ = message.Nak()
		default:
			s.noteBacklog(true)
			_ = message.NakWithDelay(crowdedPause)
		}
	}
	if pulling.Err() != nil {
		return ctx.Err()
	}
	return batch.Error()
}

// assign starts an attempt for which a place is kept. A ticket whose acknowledgement is lost comes
// again, and is then found to be no longer waiting.
func (h *Hub) assign(s *session, ticket *effectv1.Ticket, message jetstream.Msg) {
	started, err := h.Runs.Assign(h.Draining, ticket, s.label())
	if err == nil {
		_ = message.Ack()
	} else {
		_ = message.NakWithDelay(retryPause)
	}
	if !started {
		s.unreserve(attemptID(ticket))
	}
}
