package export

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// placed is an event that has its place, and is yet to be stored there.
type placed struct {
	at      journal.Position
	subject string
	data    []byte
}

func (p *pass) publish(ctx context.Context, subject string, data []byte) error {
	p.pending = append(p.pending, placed{p.at, subject, data})
	if p.pendingBytes += len(data); len(p.pending) < topology.BatchMessages && p.pendingBytes < topology.BatchBytes {
		return nil
	}
	return p.settle(ctx)
}

// settle returns nil once EVENTS has every event up to p.at, whichever exporter put it there.
func (p *pass) settle(ctx context.Context) error {
	for left := p.pending; len(left) > 0; {
		count, refusal := p.store(ctx, left)
		if refusal != nil {
			count = p.storedOf(ctx, left)
			// A cluster refuses a write for one that it has yet to store.
			for tries := 0; count == 0 && topology.Overtaken(refusal) && tries < 10; tries++ {
				time.Sleep(linger / 4)
				count = p.storedOf(ctx, left)
			}
			if count == 0 {
				return fmt.Errorf("publishing an event: %w", refusal)
			}
		}
		left = left[count:]
	}
	p.pending, p.pendingBytes, p.settledAt = p.pending[:0], 0, time.Now()
	return nil
}

// store writes the first of some events or all, and returns how many.
func (p *pass) store(ctx context.Context, events []placed) (int, error) {
	if len(events) < topology.WorthABatch {
		events = events[:1]
	}
	messages := make([]*nats.Msg, len(events))
	for i, e := range events {
		messages[i] = &nats.Msg{Subject: e.subject, Data: e.data, Header: nats.Header{positionHeader: {e.at.String()}}}
	}
	messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(events[0].at.Place-1, 10))
	if len(events) == 1 {
		_, err := p.js.PublishMsg(ctx, messages[0])
		return 1, err
	}
	_, err := topology.PublishBatch(ctx, p.js.Conn(), messages)
	return len(events), err
}

// storedOf returns how many of some events are in their places already. Each write names the place that it
// follows, so all before the latest are there too.
func (p *pass) storedOf(ctx context.Context, events []placed) int {
	info, err := p.events.Info(ctx)
	if err != nil || info.State.LastSeq < events[0].at.Place {
		return 0
	}
	count := min(len(events), int(info.State.LastSeq-events[0].at.Place)+1)
	if there, _, _ := p.positionAt(ctx, events[count-1].at.Place); there != events[count-1].at {
		return 0
	}
	// An exporter that is further on has done what this one would do next.
	if there, found, _ := p.positionAt(ctx, info.State.LastSeq); found && there.Journal == p.at.Journal {
		p.stored = max(p.stored, there.Place)
	}
	return count
}
