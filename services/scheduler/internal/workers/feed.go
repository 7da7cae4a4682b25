package workers

import (
	"context"
	"fmt"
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
)

// feed takes as many tickets from a session's queue as it has free places, until ctx ends.
func (h *Hub) feed(ctx context.Context, s *session) error {
	consumer, err := h.queues.open(ctx, s.worker.Tenant, s.queue)
	for err == nil {
		if free := s.freePlaces(); free > 0 {
			err = h.pull(ctx, s, consumer, free)
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.freed:
		}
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
			go h.assign(s, ticket, message)
		case s.held(attemptID(ticket)) != nil:
			_ = message.Ack()
		case ctx.Err() != nil:
			_ = message.Nak()
		default:
			_ = message.NakWithDelay(retryPause)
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
	started, err := h.Runs.Assign(h.Draining, ticket, fmt.Sprintf("%s/%d", s.worker.ID, s.number))
	if err == nil {
		_ = message.Ack()
	} else {
		_ = message.NakWithDelay(retryPause)
	}
	if !started {
		s.unreserve(attemptID(ticket))
	}
}
