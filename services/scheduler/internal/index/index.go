// Package index follows the journal, to list runs and approvals, to tell when a run ends and to get
// those that have. Its file can be deleted at any time: it is rebuilt from the journal.
package index

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// The table is written after this many commits, or bytes of summaries, unless a listing comes first.
const (
	batchCommits = 2000
	batchBytes   = 4 << 20
)

// Index is one scheduler's view of all runs.
type Index struct {
	journal *journal.Journal
	table   *table

	mu sync.Mutex
	// position is the last commit that was followed, and written the last that the table has.
	position, written uint64
	// runs, by origin, and changes are what the commits since then do to the table.
	runs    map[uint64]*latest
	changes []statement
	size    int
	// moved, when not nil, is closed at the next commit.
	moved chan struct{}
	// waiters has a channel for each caller of Await, by run id.
	waiters map[string]map[chan *journal.Commit]bool
}

// Open opens or creates the file at path. The index answers only while Follow runs.
func Open(ctx context.Context, path string, j *journal.Journal) (*Index, error) {
	end, err := j.AwaitEnd(ctx)
	if err != nil {
		return nil, err
	}
	table, position, err := openTable(ctx, path, j.ID(), end)
	if err != nil {
		return nil, err
	}
	return &Index{
		journal: j, table: table, position: position, written: position,
		runs: map[uint64]*latest{}, waiters: map[string]map[chan *journal.Commit]bool{},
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
	position, err := x.resume(ctx)
	if err != nil {
		return err
	}
	return x.journal.Follow(ctx, position, func(commit *journal.Commit) error {
		changes, err := x.changesOf(ctx, commit)
		if err != nil {
			return err
		}
		opening, closing := x.ends(ctx, commit)
		x.mu.Lock()
		defer x.mu.Unlock()
		x.take(commit, changes, opening, closing)
		if x.position-x.written < batchCommits && x.size < batchBytes {
			return nil
		}
		return x.flush(ctx)
	})
}

// resume returns the position to follow from. An index that stopped before the journal's horizon
// may have runs whose tombstones it will never see, so it starts afresh.
func (x *Index) resume(ctx context.Context) (uint64, error) {
	horizon, err := x.journal.Horizon(ctx)
	x.mu.Lock()
	defer x.mu.Unlock()
	if err != nil || x.position == 0 || x.position >= horizon {
		return x.position, err
	}
	var emptying []statement
	for _, table := range tables {
		emptying = append(emptying, change(`DELETE FROM `+table))
	}
	if err := x.table.write(ctx, emptying, 0); err != nil {
		return 0, fmt.Errorf("emptying the index of runs: %w", err)
	}
	x.position, x.written, x.changes = 0, 0, nil
	clear(x.runs)
	return 0, nil
}

// changesOf returns what a commit does to the table, apart from its run's row.
func (x *Index) changesOf(ctx context.Context, commit *journal.Commit) ([]statement, error) {
	if commit.IsTombstone() {
		return tombstoneChanges(commit), nil
	}
	if !commit.GetApprovals() && !commit.GetFiles() {
		return nil, nil
	}
	events, err := x.journal.Events(ctx, commit)
	return slices.Concat(approvalChanges(commit, events), fileChanges(commit, events)), unlessUnreadable(err)
}

// unlessUnreadable drops the error of a commit that is damaged, deleted or from a later build, so
// that it holds up no other run.
func unlessUnreadable(err error) error {
	if code := status.Code(err); code == codes.DataLoss || code == codes.FailedPrecondition {
		return nil
	}
	return err
}

func (x *Index) take(commit *journal.Commit, changes []statement, opening, closing []byte) {
	x.position, x.changes = commit.Sequence, append(x.changes, changes...)
	x.size += len(commit.GetSummary()) + len(opening) + len(closing)
	if commit.RunID() != "" && !commit.IsTombstone() {
		origin := commit.OriginSequence()
		if x.runs[origin] == nil {
			x.runs[origin] = &latest{}
		}
		x.runs[origin].take(commit, opening, closing)
	}
	if x.moved != nil {
		close(x.moved)
		x.moved = nil
	}
	if event.Final(commit.GetRun().GetStatus()) || commit.IsTombstone() {
		for waiter := range x.waiters[commit.RunID()] {
			waiter <- commit
		}
		delete(x.waiters, commit.RunID())
	}
}

func (x *Index) flush(ctx context.Context) error {
	if x.written == x.position && len(x.changes) == 0 {
		return nil
	}
	var rows []statement
	for origin, run := range x.runs {
		changes, err := run.changes(origin)
		if err != nil {
			return err
		}
		rows = append(rows, changes...)
	}
	if err := x.table.write(ctx, slices.Concat(rows, x.changes), x.position); err != nil {
		return fmt.Errorf("writing the index of runs: %w", err)
	}
	x.written, x.changes, x.size = x.position, nil, 0
	clear(x.runs)
	return nil
}

// catchUp returns once the table reflects every commit made before the call.
func (x *Index) catchUp(ctx context.Context) error {
	end, err := x.journal.End(ctx)
	if err != nil {
		return err
	}
	for {
		moved, err := x.flushIfAt(ctx, end)
		if moved == nil {
			return err
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// current returns the rows of a query, which reflect every commit made before the call. The fields
// of a row are where its columns go.
func current[T any](ctx context.Context, x *Index, fields func(*T) []any, query string, args ...any) ([]T, error) {
	if err := x.catchUp(ctx); err != nil {
		return nil, err
	}
	rows, err := x.table.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("reading the index of runs: %w", err)
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := rows.Scan(fields(&value)...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// flushIfAt writes the table if the index has reached a position, and else returns what to wait on.
func (x *Index) flushIfAt(ctx context.Context, position uint64) (<-chan struct{}, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.position >= position {
		return nil, x.flush(context.WithoutCancel(ctx))
	}
	if x.moved == nil {
		x.moved = make(chan struct{})
	}
	return x.moved, nil
}

// Await returns a run's last commit, once it has one.
func (x *Index) Await(ctx context.Context, tenant, run string) (*journal.Commit, error) {
	ended := make(chan *journal.Commit, 1)
	x.mu.Lock()
	if x.waiters[run] == nil {
		x.waiters[run] = map[chan *journal.Commit]bool{}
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
	case last := <-ended:
		if last.OriginSequence() == tail.OriginSequence() && !last.IsTombstone() {
			return last, nil
		}
		return x.journal.Tail(ctx, tenant, run)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
