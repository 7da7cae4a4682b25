package index

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// ApprovalQuery selects one page of a tenant's pending approvals.
type ApprovalQuery struct {
	Tenant string
	// Run, when not nil, selects its own and, if it is at the top, those of the runs below it.
	Run   *runv1.Run
	Size  int
	After Key
	// Redactor has the server's rules.
	Redactor *redact.Redactor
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

// Approvals returns pending approvals, oldest first and abridged where they are large, and the key
// of the next page. It reflects every commit made before the call.
func (x *Index) Approvals(ctx context.Context, query ApprovalQuery) (page []*approvalv1.Approval, next Key, err error) {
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
			if events, err = x.eventsAt(ctx, uint64(key.major), query.Redactor); err != nil {
				return nil, Key{}, err
			}
		}
		if len(events) > 0 {
			asked := abridged(approvalOf(events[key.minor-events[0].GetSeq()]))
			page, size = append(page, asked), size+proto.Size(asked)
		}
		last = key
	}
	return page, Key{}, nil
}

// Approval returns a run's pending approval whole, or nil.
func (x *Index) Approval(ctx context.Context, run *journal.Commit, id string, redactor *redact.Redactor) (*approvalv1.Approval, error) {
	keys, err := current(ctx, x, (*Key).fields, `SELECT sequence, seq FROM approvals WHERE origin = ? AND id = ?`, run.OriginSequence(), id)
	if len(keys) == 0 {
		return nil, err
	}
	events, err := x.eventsAt(ctx, uint64(keys[0].major), redactor)
	if len(events) == 0 {
		return nil, err
	}
	return approvalOf(events[keys[0].minor-events[0].GetSeq()]), nil
}

func approvalOf(e *eventv1.Event) *approvalv1.Approval {
	asked := e.GetApprovalRequested()
	return &approvalv1.Approval{
		Id: asked.GetId(), RunId: e.GetRunId(), Workflow: e.GetWorkflow(), Step: e.GetStep(), Agent: e.GetAgent(), Tool: asked.GetTool(),
		Kind: asked.GetKind(), Message: asked.GetMessage(), Payload: asked.GetPayload(), Approvers: asked.GetApprovers(),
		CreateTime: e.GetTime(), ExpireTime: asked.GetExpireTime(),
	}
}

// abridged keeps one approval from making a page larger than the 4 MiB that gRPC clients accept by
// default, which would hide all that come after it.
func abridged(approval *approvalv1.Approval) *approvalv1.Approval {
	if proto.Size(approval) > pageBytes {
		approval.Abridged, approval.Payload, approval.Message = true, nil, fmt.Sprintf("%.4096s", approval.GetMessage())
	}
	return approval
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
	return current(ctx, x, (*Key).fields,
		`SELECT sequence, seq FROM approvals WHERE `+where.String()+` ORDER BY sequence, seq LIMIT ?`, append(where.args, query.Size+1)...)
}

// eventsAt returns a commit's events, with its requests for approval redacted.
func (x *Index) eventsAt(ctx context.Context, sequence uint64, redactor *redact.Redactor) ([]*eventv1.Event, error) {
	commit, err := x.journal.At(ctx, sequence)
	if err != nil {
		return nil, unlessUnreadable(err)
	}
	events, err := x.journal.Events(ctx, commit)
	redactor = redactor.With(commit.GetRun().GetRedaction())
	for _, e := range events {
		if e.GetApprovalRequested() != nil {
			redactor.Event(e)
		}
	}
	return events, unlessUnreadable(err)
}
