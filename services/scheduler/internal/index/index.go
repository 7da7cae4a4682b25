// Package index follows the journal, to list runs and to tell when one ends. Its file can be
// deleted at any time: it is rebuilt from the journal.
package index

import (
	"context"
	"errors"
	"fmt"
	"sync"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// batch is how many commits are gathered for one write to the file, unless a listing comes first.
const batch = 2000

// Index is one scheduler's view of all runs.
type Index struct {
	journal *journal.Journal
	table   *table

	mu sync.Mutex
	// position is the last commit that was followed, and written the last that the table has.
	position, written uint64
	// unwritten has the latest commit of each run since then, by origin.
	unwritten map[uint64]*journal.Commit
	// moved, when not nil, is closed at the next commit.
	moved chan struct{}
	// waiters has a channel for each caller of Await, by run id.
	waiters map[string]map[chan struct{}]bool
}

// Query selects one page of a tenant's runs. Its zero fields select all.
type Query struct {
	Tenant   string
	Workflow string
	Status   runv1.RunStatus
	Size     int
	// Before is the previous page's Next.
	Before int64
}

// Page is some runs, newest first.
type Page struct {
	Runs []*runv1.Run
	// Next is 0 on the last page.
	Next int64
}

// Open opens or creates the file at path. The index answers only while Follow runs.
func Open(ctx context.Context, path string, j *journal.Journal) (*Index, error) {
	end, err := j.End(ctx)
	if err != nil {
		return nil, err
	}
	table, position, err := openTable(ctx, path, j.ID(), end)
	if err != nil {
		return nil, err
	}
	return &Index{
		journal: j, table: table, position: position, written: position,
		unwritten: map[uint64]*journal.Commit{}, waiters: map[string]map[chan struct{}]bool{},
	}, nil
}

// Close writes what is left and closes the file.
func (x *Index) Close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return errors.Join(x.flush(context.Background()), x.table.db.Close())
}

// Follow keeps the index up to date until ctx ends or something fails. It can be called again.
func (x *Index) Follow(ctx context.Context) error {
	x.mu.Lock()
	position := x.position
	x.mu.Unlock()
	return x.journal.Follow(ctx, position, func(commit *journal.Commit, _ bool) error {
		x.mu.Lock()
		defer x.mu.Unlock()
		commit.Body = nil
		x.position, x.unwritten[commit.OriginSequence()] = commit.Sequence, commit
		if x.moved != nil {
			close(x.moved)
			x.moved = nil
		}
		if event.Final(commit.GetRun().GetStatus()) {
			for waiter := range x.waiters[commit.RunID()] {
				close(waiter)
			}
			delete(x.waiters, commit.RunID())
		}
		if x.position-x.written < batch {
			return nil
		}
		return x.flush(ctx)
	})
}

func (x *Index) flush(ctx context.Context) error {
	if x.written == x.position {
		return nil
	}
	if err := x.table.write(ctx, x.unwritten, x.position); err != nil {
		return fmt.Errorf("writing the index of runs: %w", err)
	}
	x.written = x.position
	clear(x.unwritten)
	return nil
}

// List returns a page that reflects every commit made before the call.
func (x *Index) List(ctx context.Context, query Query) (Page, error) {
	end, err := x.journal.End(ctx)
	if err != nil {
		return Page{}, err
	}
	for {
		moved, err := x.flushIfAt(ctx, end)
		if err != nil {
			return Page{}, err
		}
		if moved == nil {
			return x.table.page(ctx, query)
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return Page{}, ctx.Err()
		}
	}
}

// flushIfAt writes the table if the index has reached a position, and else returns what to wait on.
func (x *Index) flushIfAt(ctx context.Context, position uint64) (<-chan struct{}, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.position >= position {
		return nil, x.flush(ctx)
	}
	if x.moved == nil {
		x.moved = make(chan struct{})
	}
	return x.moved, nil
}

// Await returns a run's last commit, once it has one.
func (x *Index) Await(ctx context.Context, tenant, run string) (*journal.Commit, error) {
	ended := make(chan struct{})
	x.mu.Lock()
	if x.waiters[run] == nil {
		x.waiters[run] = map[chan struct{}]bool{}
	}
	x.waiters[run][ended] = true
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if delete(x.waiters[run], ended); len(x.waiters[run]) == 0 {
			delete(x.waiters, run)
		}
	}()

	tail, err := x.journal.Tail(ctx, tenant, run)
	if err != nil || event.Final(tail.GetRun().GetStatus()) {
		return tail, err
	}
	select {
	case <-ended:
		return x.journal.Tail(ctx, tenant, run)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
