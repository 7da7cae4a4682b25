// Package slots shares out the slots of concurrency keys and conversations, first come, first served.
//
// Each run that has or wants a slot is one message of the SLOTS stream, and the first few messages
// of a key hold its slots. A message only ever moves forward, so no scheduler needs a lock.
package slots

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// Grant tells a run that it has the slot which it asked for, and reports whether it took it.
type Grant func(ctx context.Context, tenant, run string, ticket int64) (taken bool, err error)

// Queues is safe for concurrent use, by any number of schedulers.
type Queues struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	grant  Grant
	// told has the messages whose runs are known to have their slots, by stream sequence.
	told *lru.Cache[uint64, bool]
}

// Open binds to the stream.
func Open(ctx context.Context, js jetstream.JetStream, grant Grant) (*Queues, error) {
	stream, err := js.Stream(ctx, topology.SlotsStream)
	if err != nil {
		return nil, fmt.Errorf("opening the concurrency keys: %w", err)
	}
	told, err := lru.New[uint64, bool](10_000)
	return &Queues{js, stream, grant, told}, err
}

// Do puts a run in its key's queue or takes it out, and then grants every slot that is due. It is
// safe to repeat, and to do late.
func (q *Queues) Do(ctx context.Context, wish *machine.Slot) error {
	key := keyOf(wish)
	if err := q.update(ctx, topology.SlotSubject(wish.Tenant, key, wish.Run), wish); err != nil {
		return fmt.Errorf("queueing for a slot: %w", err)
	}
	// Nothing would ask again for a slot that an outdated queue has left ungranted.
	if _, err := topology.Doubt(ctx, q.js); err != nil {
		return err
	}
	for holders, from := 0, uint64(1); holders < wish.Limit; {
		next, err := q.stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(topology.SlotSubject(wish.Tenant, key, "*")))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading a concurrency key: %w", err)
		}
		holds, err := q.offer(ctx, wish.Tenant, next)
		if err != nil {
			return err
		}
		if from = next.Sequence + 1; holds {
			holders++
		}
	}
	return nil
}

// First returns the run at the front of a key's queue, which is empty if the queue is, and its ticket.
func (q *Queues) First(ctx context.Context, of *machine.Slot) (run string, ticket int64, err error) {
	first, err := q.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(topology.SlotSubject(of.Tenant, keyOf(of), "*")))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", 0, nil
	} else if err != nil {
		return "", 0, fmt.Errorf("reading a concurrency key: %w", err)
	}
	_, run = topology.RunOf(first.Subject)
	return run, ticketOf(first), nil
}

// keyOf returns the digest that names a queue. No workflow's name has a dot or a quote, so no
// concurrency key can pass for a conversation's.
func keyOf(wish *machine.Slot) string {
	qualifier := "."
	if wish.Agent != "" {
		qualifier = strconv.Quote(wish.Agent)
	}
	return blob.Digest([]byte(wish.Workflow + qualifier + wish.Key))[:32]
}

func (q *Queues) update(ctx context.Context, subject string, wish *machine.Slot) error {
	if _, err := topology.Doubt(ctx, q.js); err != nil {
		return err
	}
	last, err := q.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		last = &jetstream.RawStreamMsg{}
	} else if err != nil {
		return err
	}
	switch queued := ticketOf(last); {
	case wish.Want && queued < wish.Ticket:
		_, err := topology.Replace(ctx, q.js, subject, strconv.AppendInt(nil, wish.Ticket, 10), jetstream.WithExpectLastSequencePerSubject(last.Sequence))
		if topology.Overtaken(err) {
			return q.update(ctx, subject, wish)
		}
		return err
	case !wish.Want && queued != 0 && queued <= wish.Ticket:
		return q.remove(ctx, last)
	default:
		return nil
	}
}

func ticketOf(message *jetstream.RawStreamMsg) int64 {
	ticket, _ := strconv.ParseInt(string(message.Data), 10, 64)
	return ticket
}

// offer reports whether a message's run holds a slot. One that no longer wants it leaves the queue.
func (q *Queues) offer(ctx context.Context, tenant string, message *jetstream.RawStreamMsg) (bool, error) {
	if q.told.Contains(message.Sequence) {
		return true, nil
	}
	_, run := topology.RunOf(message.Subject)
	taken, err := q.grant(ctx, tenant, run, ticketOf(message))
	if err != nil {
		return false, err
	}
	if !taken {
		return false, q.remove(ctx, message)
	}
	q.told.Add(message.Sequence, true)
	return true, nil
}

// remove succeeds when the message is already gone.
func (q *Queues) remove(ctx context.Context, message *jetstream.RawStreamMsg) error {
	return q.stream.Purge(ctx, jetstream.WithPurgeSubject(message.Subject), jetstream.WithPurgeSequence(message.Sequence+1))
}
