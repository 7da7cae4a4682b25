package index

import (
	"context"
	"database/sql"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// Tombstone is the latest of a deleted run.
type Tombstone struct {
	Tenant, Run string
	Sequence    uint64
	origin      uint64
}

// Ended is a run at the top that has ended.
type Ended struct {
	Tenant, Run string
	Key         Key
}

func fileChanges(commit *journal.Commit, events []*eventv1.Event) []statement {
	var changes []statement
	for _, e := range events {
		for _, file := range journal.FilesOf(e) {
			changes = append(changes, change(`REPLACE INTO files VALUES (?, ?)`, commit.OriginSequence(), file.GetId()))
		}
	}
	return changes
}

// tombstoneChanges keeps a buried run's files until it is erased, since they are still to be deleted.
func tombstoneChanges(commit *journal.Commit) []statement {
	erased := sql.Null[int64]{V: commit.GetRun().GetUpdateTime().AsTime().UnixNano(), Valid: commit.GetMarker() == journalv1.Marker_MARKER_DELETED}
	changes := []statement{change(`REPLACE INTO tombstones VALUES (?, ?, ?, ?, ?)`, commit.OriginSequence(), commit.GetTenant(), commit.RunID(), commit.Sequence, erased)}
	emptied := []string{"runs", "metadata", "pairs", "approvals"}
	if erased.Valid {
		emptied = []string{"files"}
	}
	for _, table := range emptied {
		changes = append(changes, change(`DELETE FROM `+table+` WHERE origin = ?`, commit.OriginSequence()))
	}
	return changes
}

// UnsharedFiles returns the ids of the files that a buried run has, and that no run which remains has.
func (x *Index) UnsharedFiles(ctx context.Context, tombstone *journal.Commit) ([]string, error) {
	return current(ctx, x, func(id *string) []any { return []any{id} }, `SELECT id FROM files WHERE origin = ?
		AND NOT EXISTS (SELECT 1 FROM files AS other CROSS JOIN runs USING (origin) WHERE other.id = files.id)`, tombstone.OriginSequence())
}

// Buried returns some of the tombstones whose runs have not been erased.
func (x *Index) Buried(ctx context.Context, limit int) ([]Tombstone, error) {
	return x.tombstones(ctx, `erased IS NULL LIMIT ?`, limit)
}

// ErasedBefore returns the oldest tombstones of the runs that were erased before a time.
func (x *Index) ErasedBefore(ctx context.Context, before time.Time, limit int) ([]Tombstone, error) {
	return x.tombstones(ctx, `erased < ? ORDER BY erased LIMIT ?`, before.UnixNano(), limit)
}

func (x *Index) tombstones(ctx context.Context, where string, args ...any) ([]Tombstone, error) {
	return current(ctx, x, func(t *Tombstone) []any { return []any{&t.Tenant, &t.Run, &t.Sequence, &t.origin} },
		`SELECT tenant, run, sequence, origin FROM tombstones WHERE `+where, args...)
}

// Forget drops a tombstone that the journal no longer has. One that a crash brings back is
// forgotten again.
func (x *Index) Forget(tombstone Tombstone) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changes = append(x.changes, change(`DELETE FROM tombstones WHERE origin = ?`, tombstone.origin))
}

// EndedBefore returns the runs at the top that ended before a time, the earliest first.
func (x *Index) EndedBefore(ctx context.Context, before time.Time, after Key, limit int) ([]Ended, error) {
	return current(ctx, x, func(e *Ended) []any { return []any{&e.Tenant, &e.Run, &e.Key.major, &e.Key.minor} },
		`SELECT tenant, id, ended, origin FROM runs WHERE parent IS NULL AND ended < ? AND (ended, origin) > (?, ?)
		ORDER BY ended, origin LIMIT ?`, before.UnixNano(), after.major, after.minor, limit)
}

// Children returns the ids of a run's children.
func (x *Index) Children(ctx context.Context, tenant, run string) ([]string, error) {
	return current(ctx, x, func(id *string) []any { return []any{id} }, `SELECT id FROM runs WHERE tenant = ? AND parent = ?`, tenant, run)
}
