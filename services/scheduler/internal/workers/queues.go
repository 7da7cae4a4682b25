package workers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// ticketPatience is how long a ticket stays with a scheduler that took it and fell silent.
const ticketPatience = 3 * time.Second

// queues keeps the tickets of waiting calls. Each queue has one consumer, which all its workers
// share, and which also counts its tickets.
type queues struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// opened has the names of the consumers that are known to exist.
	opened sync.Map
}

// Enqueue durably offers a call to the workers of its queue. Repeating it changes nothing.
func (h *Hub) Enqueue(ctx context.Context, call machine.Call) error {
	q, tenant, queue := h.queues, call.Ticket.GetTenant(), call.Worker.Queue
	if _, known := q.opened.Load(consumerName(tenant, queue)); !known {
		if _, err := q.open(ctx, tenant, queue); err != nil {
			return err
		}
	}
	ticket, err := proto.Marshal(call.Ticket)
	if err != nil {
		return err
	}
	if _, err := q.js.Publish(ctx, subjectOf(call), ticket); err != nil && !isRepeat(err) {
		return fmt.Errorf("adding a call to the queue %s: %w", queue, err)
	}
	return nil
}

// isRepeat goes by the description, because NATS gives every refusal of its store the same code.
func isRepeat(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(refusal.Description, "maximum messages per subject")
}

func subjectOf(call machine.Call) string {
	return topology.QueueSubject(call.Ticket.GetTenant(), call.Worker.Queue, attemptID(call.Ticket))
}

func consumerName(tenant, queue string) string {
	return topology.QueueConsumerPrefix(tenant) + queue
}

func (q *queues) open(ctx context.Context, tenant, queue string) (jetstream.Consumer, error) {
	name := consumerName(tenant, queue)
	consumer, err := q.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: topology.QueueSubject(tenant, queue, ">"),
		AckWait: ticketPatience, MaxAckPending: -1, MaxWaiting: 10_000,
	})
	if err != nil {
		return nil, fmt.Errorf("opening the queue %s: %w", queue, err)
	}
	q.opened.Store(name, true)
	return consumer, nil
}

// withdraw removes a call's ticket. One that it misses is dropped when a worker comes to it.
func (q *queues) withdraw(ctx context.Context, call machine.Call) {
	if ticket, err := q.stream.GetLastMsgForSubject(ctx, subjectOf(call)); err == nil {
		_ = q.stream.DeleteMsg(ctx, ticket.Sequence)
	}
}

// names returns every queue that a tenant has used, in no order.
func (q *queues) names(ctx context.Context, tenant string) ([]string, error) {
	var names []string
	prefix, consumers := topology.QueueConsumerPrefix(tenant), q.stream.ConsumerNames(ctx)
	for consumer := range consumers.Name() {
		if name, ours := strings.CutPrefix(consumer, prefix); ours {
			names = append(names, name)
		}
	}
	return names, consumers.Err()
}

// measure returns a queue's statistics without those of its workers.
func (q *queues) measure(ctx context.Context, tenant, name string) (*workerv1.Queue, error) {
	queue := &workerv1.Queue{Name: name}
	oldest, err := q.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(topology.QueueSubject(tenant, name, ">")))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return queue, nil
	}
	if err != nil {
		return nil, err
	}
	consumer, err := q.stream.Consumer(ctx, consumerName(tenant, name))
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	if queue.Waiting = int32(info.NumPending) + int32(info.NumAckPending); queue.Waiting > 0 {
		queue.OldestAge = durationpb.New(max(time.Since(oldest.Time), 0))
	}
	return queue, nil
}
