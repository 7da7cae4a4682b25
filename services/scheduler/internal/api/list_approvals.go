package api

import (
	"context"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
)

// ListApprovals implements the ApprovalService.
func (a *Approvals) ListApprovals(ctx context.Context, request *approvalv1.ListApprovalsRequest) (*approvalv1.ListApprovalsResponse, error) {
	after, ok := index.ParseKey(request.GetPageToken())
	if !ok {
		return nil, errPageToken
	}
	query := index.ApprovalQuery{Tenant: auth.Caller(ctx).Tenant, Size: pageSize(request.GetPageSize()), After: after}
	if id := request.GetRunId(); id != "" {
		tail, err := a.Journal.Tail(ctx, query.Tenant, id)
		if err != nil {
			return nil, err
		}
		query.Run = tail.GetRun()
	}
	events, next, err := a.Index.Approvals(ctx, query)
	if err != nil {
		return nil, err
	}
	reply := &approvalv1.ListApprovalsResponse{NextPageToken: next.String()}
	for _, e := range events {
		asked := e.GetApprovalRequested()
		reply.Approvals = append(reply.Approvals, &approvalv1.Approval{
			Id: asked.GetId(), RunId: e.GetRunId(), Workflow: e.GetWorkflow(), Step: e.GetStep(), Kind: asked.GetKind(),
			Message: asked.GetMessage(), Payload: asked.GetPayload(), Approvers: asked.GetApprovers(),
			CreateTime: e.GetTime(), ExpireTime: asked.GetExpireTime(),
		})
	}
	return reply, nil
}
