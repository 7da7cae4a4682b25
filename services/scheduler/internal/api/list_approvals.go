package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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
	query := index.ApprovalQuery{Tenant: auth.Caller(ctx).Tenant, Size: pageSize(request.GetPageSize()), After: after, Redactor: a.Redactor}
	if id := request.GetRunId(); id != "" {
		tail, err := a.Journal.Tail(ctx, query.Tenant, id)
		if err != nil {
			return nil, err
		}
		query.Run = tail.GetRun()
	}
	approvals, next, err := a.Index.Approvals(ctx, query)
	if err != nil {
		return nil, err
	}
	return &approvalv1.ListApprovalsResponse{Approvals: approvals, NextPageToken: next.String()}, nil
}

// GetApproval implements the ApprovalService.
func (a *Approvals) GetApproval(ctx context.Context, request *approvalv1.GetApprovalRequest) (*approvalv1.GetApprovalResponse, error) {
	tail, err := a.Journal.Tail(ctx, auth.Caller(ctx).Tenant, request.GetRunId())
	if err != nil {
		return nil, err
	}
	approval, err := a.Index.Approval(ctx, tail, request.GetId(), a.Redactor)
	if approval == nil && err == nil {
		return nil, status.Errorf(codes.NotFound, "the run has no pending approval %.80q", request.GetId())
	}
	return &approvalv1.GetApprovalResponse{Approval: approval}, err
}
