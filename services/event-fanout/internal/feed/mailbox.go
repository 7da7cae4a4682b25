package feed

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/outgoing"
	"github.com/runmesh/runmesh/services/internal/journal"
)

const (
	// mailboxBytes has room for the whole replay of one attempt.
	mailboxBytes = 6 << 20
	// letterOverhead is about what a letter takes in memory beyond its encoded size.
	letterOverhead = 512
)

// letter is a commit or a delta. The watchers of a run share it, and none changes it.
type letter struct {
	commit *sharedCommit
	delta  *effectv1.LiveDelta
}

func (l letter) size() int {
	if l.commit != nil {
		return proto.Size(l.commit.Commit) + letterOverhead
	}
	return proto.Size(l.delta) + letterOverhead
}

// sharedCommit is decoded and encoded once, by the first watcher that needs it, so that a large one holds up
// no other run.
type sharedCommit struct {
	*journal.Commit

	mu      sync.Mutex
	decoded []parcel
}

func (c *sharedCommit) events(ctx context.Context, f *Feed) ([]parcel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.decoded == nil {
		events, err := f.journal.Events(ctx, c.Commit)
		if err != nil {
			return nil, err
		}
		redactor := f.redactor.With(c.GetRun().GetRedaction())
		parcels := make([]parcel, len(events))
		for i, e := range events {
			parcels[i].Event = outgoing.Event(e, redactor, outgoing.Bounded)
			if err := parcels[i].encode(); err != nil {
				return nil, err
			}
		}
		c.decoded = parcels
	}
	return c.decoded, nil
}

// mailbox is one watcher's bounded queue. When it is full it drops all that it holds, and takes
// nothing more until the watcher is back.
type mailbox struct {
	// filled is signalled by ring.
	filled chan struct{}

	mu      sync.Mutex
	letters []letter
	bytes   int
}

func newMailbox() *mailbox {
	return &mailbox{filled: make(chan struct{}, 1)}
}

func (m *mailbox) put(l letter, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bytes > mailboxBytes {
		return
	}
	m.letters = append(m.letters, l)
	if m.bytes += size; m.bytes > mailboxBytes {
		m.letters = nil
	}
}

func (m *mailbox) ring() {
	select {
	case m.filled <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() (letters []letter, overflowed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	letters, overflowed = m.letters, m.bytes > mailboxBytes
	m.letters, m.bytes = nil, 0
	return letters, overflowed
}
