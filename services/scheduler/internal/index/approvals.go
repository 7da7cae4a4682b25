package index

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// ApprovalQuery selects one page of a tenant's pending approvals.
type ApprovalQuery struct {
	Tenant string
	// Run, when not nil, selects its own and, if it is at the top, those of the runs below it.
	Run   *runv1.Run
	Size  int
	After Key
}

func approvalChanges(commit *journal.Commit, events []*eventv1.Event) []statement {
	var changes []statement
	for _, e := range events {
		if asked := e.GetApprovalRequested(); asked != nil {
			changes = append(changes, change(`REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?)`,
				commit.OriginSequence(), asked.GetId(), commit.GetTenant(), commit.RunID(), rootOf(commit.GetRun()), commit.Sequence, e.GetSeq()))
		}
		if resolved := e.GetApprovalResolved(); resolved != nil {
			changes = append(changes, change(`DELETE FROM approvals WHERE origin = ? AND id = ?`, commit.OriginSequence(), resolved.GetId()))
		}
	}
	return changes
}

func rootOf(run *runv1.Run) string {
	return cmp.Or(run.GetRootRunId(), run.GetId())
}

// Approvals returns the approval.requested events of pending approvals, oldest first, and the key
// of the next page. It reflects every commit made before the call.
func (x *Index) Approvals(ctx context.Context, query ApprovalQuery) (page []*eventv1.Event, next Key, err error) {
	keys, err := x.approvalKeys(ctx, query)
	if err != nil {
		return nil, Key{}, err
	}
	var events []*eventv1.Event
	var last Key
	size := 0
	for i, key := range keys {
		if i == query.Size || size >= pageBytes {
			return page, last, nil
		}
		if key.major != last.major {
			if events, err = x.eventsAt(ctx, uint64(key.major)); err != nil {
				return nil, Key{}, err
			}
		}
		if len(events) > 0 {
			asked := events[key.minor-events[0].GetSeq()]
			page, size = append(page, asked), size+proto.Size(asked)
		}
		last = key
	}
	return page, Key{}, nil
}

// approvalKeys returns the commit's stream sequence and the event's number of each approval of a
// page, and of one more.
func (x *Index) approvalKeys(ctx context.Context, query ApprovalQuery) ([]Key, error) {
	where := conditions{}
	where.add(`tenant = ? AND (sequence, seq) > (?, ?)`, query.Tenant, query.After.major, query.After.minor)
	if query.Run != nil {
		where.add(`root = ?`, rootOf(query.Run))
	}
	if query.Run.GetRootRunId() != "" {
		where.add(`run = ?`, query.Run.GetId())
	}
	return current(ctx, x, func(key *Key) []any { return []any{&key.major, &key.minor} },
		`SELECT sequence, seq FROM approvals WHERE `+where.String()+` ORDER BY sequence, seq LIMIT ?`, append(where.args, query.Size+1)...)
}

func (x *Index) eventsAt(ctx context.Context, sequence uint64) ([]*eventv1.Event, error) {
	commit, err := x.journal.At(ctx, sequence)
	if err != nil {
		return nil, unlessUnreadable(err)
	}
	events, err := x.journal.Events(ctx, commit)
	return events, unlessUnreadable(err)
}
