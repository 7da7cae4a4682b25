package api

import (
	"context"
	"time"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
)

// Approvals is the ApprovalService.
type Approvals struct {
	approvalv1.UnimplementedApprovalServiceServer

	Journal  *journal.Journal
	Runner   *runner.Runner
	Index    *index.Index
	Limits   config.Limits
	Redactor *redact.Redactor
}

// Approve implements the ApprovalService.
func (a *Approvals) Approve(ctx context.Context, request *approvalv1.ApproveRequest) (*approvalv1.ApproveResponse, error) {
	return &approvalv1.ApproveResponse{}, a.decide(ctx, request, eventv1.Decision_DECISION_APPROVED)
}

// Reject implements the ApprovalService.
func (a *Approvals) Reject(ctx context.Context, request *approvalv1.RejectRequest) (*approvalv1.RejectResponse, error) {
	return &approvalv1.RejectResponse{}, a.decide(ctx, request, eventv1.Decision_DECISION_REJECTED)
}

// Revise implements the ApprovalService.
func (a *Approvals) Revise(ctx context.Context, request *approvalv1.ReviseRequest) (*approvalv1.ReviseResponse, error) {
	return &approvalv1.ReviseResponse{}, a.decide(ctx, request, eventv1.Decision_DECISION_REVISED)
}

type decisionRequest interface {
	GetRunId() string
	GetId() string
	GetComment() string
	GetData() *corev1.Json
}

func (a *Approvals) decide(ctx context.Context, request decisionRequest, decision eventv1.Decision) error {
	data, err := launch.Value("the data", request.GetData(), jsontext.Null, a.Limits)
	if err != nil {
		return err
	}
	resolved := &eventv1.ApprovalResolved{Id: request.GetId(), Decision: decision, Approver: auth.Caller(ctx).Name, Comment: request.GetComment(), Data: data}
	_, err = apply(ctx, a.Runner, request.GetRunId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) { return s.Decide(resolved, now) })
	return err
}
