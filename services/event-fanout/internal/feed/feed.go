// Package feed gives each watcher of a run its events in order and once, with live deltas between
// them. One consumer of the journal serves all the watchers of a node. What it hands them is only
// a shortcut: a watcher that missed something reads the journal itself.
package feed

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// deltaBacklog is how many deltas may wait for Dispatch, which never blocks, before NATS drops some.
	deltaBacklog = 4096
	// unwatched is how long the journal is followed for nobody.
	unwatched = 10 * time.Second
)

// Feed routes commits and deltas to the mailboxes of watchers.
type Feed struct {
	journal *journal.Journal
	conn    *nats.Conn
	// redactor has the server's rules.
	redactor *redact.Redactor
	// position is the commit after which Follow goes on, or 0 while it follows nothing. begun is signalled when it is set.
	position atomic.Uint64
	begun    chan struct{}

	commits chan *journal.Commit
	deltas  chan *nats.Msg
	stopped chan struct{}

	mu sync.Mutex
	// audiences holds who listens on each subject: a run's delta subject has all its watchers,
	// and the inbox on which a watcher gets its replays has that one.
	audiences map[string]*audience
	turns     turns
}

// New returns a feed, which needs Follow and Dispatch to run.
func New(runs *journal.Journal, conn *nats.Conn, redactor *redact.Redactor) *Feed {
	return &Feed{
		journal: runs, conn: conn, redactor: redactor, begun: make(chan struct{}, 1),
		commits: make(chan *journal.Commit), deltas: make(chan *nats.Msg, deltaBacklog), stopped: make(chan struct{}),
		audiences: map[string]*audience{}, turns: turns{},
	}
}

var errUnwatched = errors.New("nobody watches")

// Follow reads the journal whenever there are watchers, until ctx ends or NATS fails.
func (f *Feed) Follow(ctx context.Context) error {
	for {
		for f.position.Load() == 0 {
			select {
			case <-f.begun:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := f.follow(ctx); !errors.Is(err, errUnwatched) {
			return err
		}
	}
}

// begin is for a watcher who listens, and is about to catch up. Each commit that it does not find will come to its mailbox.
func (f *Feed) begin(ctx context.Context) error {
	if f.position.Load() > 0 {
		return nil
	}
	if _, err := f.journal.Doubt(ctx); err != nil {
		return err
	}
	end, err := f.journal.End(ctx)
	if err == nil && f.position.CompareAndSwap(0, end) {
		select {
		case f.begun <- struct{}{}:
		default:
		}
	}
	return err
}

func (f *Feed) follow(ctx context.Context) error {
	lastWatched := time.Now()
	return f.journal.FollowSome(ctx, f.position.Load(), f.watched, func(commit *journal.Commit) error {
		if commit.RunID() != "" {
			select {
			case f.commits <- commit:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.position.Store(commit.Sequence); len(f.audiences) > 0 {
			lastWatched = time.Now()
		} else if time.Since(lastWatched) > unwatched {
			f.position.Store(0)
			return errUnwatched
		}
		return nil
	})
}

// watched may say no just before a watcher comes, who then reads the commit from the journal.
func (f *Feed) watched(tenant, run string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.audiences[topology.DeltaSubject(tenant, run)] != nil
}

// Stopped is closed once every watch is to finish.
func (f *Feed) Stopped() <-chan struct{} { return f.stopped }

// Dispatch fills the mailboxes until ctx ends, and then tells every watch to finish.
func (f *Feed) Dispatch(ctx context.Context) {
	defer close(f.stopped)
	for {
		select {
		case message := <-f.deltas:
			f.dispatchDelta(message)
		case commit := <-f.commits:
			// An attempt's last deltas reach the connection before the commit that ends it. They
			// must stay ahead of it, or they would be dropped as late.
			for range len(f.deltas) {
				f.dispatchDelta(<-f.deltas)
			}
			f.dispatchCommit(commit)
		case <-ctx.Done():
			return
		}
	}
}

func (f *Feed) dispatchDelta(message *nats.Msg) {
	if live, ok := delta.Decode(message.Data); ok {
		f.post(message.Subject, letter{delta: live})
	}
}

func (f *Feed) dispatchCommit(commit *journal.Commit) {
	f.post(topology.DeltaSubject(commit.GetTenant(), commit.RunID()), letter{commit: &sharedCommit{Commit: commit}})
}
