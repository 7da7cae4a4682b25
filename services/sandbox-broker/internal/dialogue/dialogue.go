// Package dialogue carries what a command says to its run, and the replies, through any change of scheduler.
package dialogue

import (
	"context"
	"sync"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
)

// A command that has so many remarks without a reply, or so many bytes in them, waits.
const (
	mostUnanswered = 10_000
	mostBytes      = 128 << 20
	// Watches are counted apart, or they could keep out the very remarks that would end them.
	mostWatches = 100_000
)

// Hub has the dialogues of one broker. Its zero value is ready.
type Hub struct {
	mu   sync.Mutex
	open map[attempt]*Dialogue
}

type attempt struct {
	tenant, run string
	startedSeq  int64
}

// Dialogue is that of one attempt. It is safe for concurrent use.
type Dialogue struct {
	// users is guarded by the hub's lock.
	users int

	mu         sync.Mutex
	said       int64
	unanswered map[int64]remark
	bytes      int
	watches    int
	// changed is closed and replaced when a remark is added or answered.
	changed chan struct{}
}

type remark struct {
	*brokerv1.ConverseResponse
	reply func(line string)
	watch bool
}

// Join returns an attempt's dialogue, whether its command or its scheduler comes first.
func (h *Hub) Join(ticket *effectv1.Ticket) (d *Dialogue, leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := attempt{ticket.GetTenant(), ticket.GetRunId(), ticket.GetStartedSeq()}
	if h.open == nil {
		h.open = map[attempt]*Dialogue{}
	}
	if h.open[key] == nil {
		h.open[key] = &Dialogue{unanswered: map[int64]remark{}, changed: make(chan struct{})}
	}
	d = h.open[key]
	d.users++
	return d, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if d.users--; d.users == 0 {
			delete(h.open, key)
		}
	}
}

// await returns with the lock held, once a condition holds.
func (d *Dialogue) await(ctx context.Context, holds func() bool) error {
	for d.mu.Lock(); !holds(); d.mu.Lock() {
		changed := d.changed
		d.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (d *Dialogue) announce() {
	close(d.changed)
	d.changed = make(chan struct{})
}

// Say numbers a remark and queues it. Reply may be nil, and must not block.
func (d *Dialogue) Say(ctx context.Context, said *brokerv1.ConverseResponse, reply func(line string)) error {
	return d.queue(ctx, remark{said, reply, false}, func() bool { return len(d.unanswered)-d.watches < mostUnanswered })
}

// Watch is Say for a remark whose reply waits for a later one.
func (d *Dialogue) Watch(ctx context.Context, said *brokerv1.ConverseResponse, reply func(line string)) error {
	return d.queue(ctx, remark{said, reply, true}, func() bool { return d.watches < mostWatches })
}

func (d *Dialogue) queue(ctx context.Context, r remark, hasRoom func() bool) error {
	if err := d.await(ctx, func() bool { return hasRoom() && d.bytes < mostBytes }); err != nil {
		return err
	}
	defer d.mu.Unlock()
	d.said++
	r.Number, d.bytes = d.said, d.bytes+len(r.GetLine())
	if d.unanswered[d.said] = r; r.watch {
		d.watches++
	}
	d.announce()
	return nil
}

// Flush returns once the journal has all that was said.
func (d *Dialogue) Flush(ctx context.Context) error {
	stored := make(chan struct{})
	d.mu.Lock()
	d.said++
	d.unanswered[d.said] = remark{&brokerv1.ConverseResponse{Number: d.said}, func(string) { close(stored) }, false}
	d.announce()
	d.mu.Unlock()
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Serve gives a scheduler each remark that has no reply, in order, until the stream ends.
func (h *Hub) Serve(stream brokerv1.CommandService_ConverseServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	d, leave := h.Join(first.GetTicket())
	defer leave()
	go func() {
		for reply, err := stream.Recv(); err == nil; reply, err = stream.Recv() {
			d.answer(reply.GetNumber(), reply.GetReply())
		}
	}()
	for next := int64(1); ; next++ {
		if err := d.await(stream.Context(), func() bool { return d.said >= next }); err != nil {
			return err
		}
		r, waits := d.unanswered[next]
		if d.mu.Unlock(); waits {
			if err := stream.Send(r.ConverseResponse); err != nil {
				return err
			}
		}
	}
}

func (d *Dialogue) answer(number int64, line string) {
	d.mu.Lock()
	r := d.unanswered[number]
	delete(d.unanswered, number)
	if d.bytes -= len(r.GetLine()); r.watch {
		d.watches--
	}
	d.announce()
	if d.mu.Unlock(); r.reply != nil {
		r.reply(line)
	}
}
