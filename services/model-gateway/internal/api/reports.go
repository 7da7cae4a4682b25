package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

const usualPage, largestPage = 100, 1000

// Reports is the public ModelService.
type Reports struct {
	modelv1.UnimplementedModelServiceServer

	Router  *route.Router
	Journal *journal.Journal
	// Redactor has the server's rules.
	Redactor *redact.Redactor
}

// DescribeModel implements the ModelService.
func (r *Reports) DescribeModel(_ context.Context, request *modelv1.DescribeModelRequest) (*modelv1.DescribeModelResponse, error) {
	models, err := r.Router.Describe(request.GetName())
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return &modelv1.DescribeModelResponse{Models: models}, nil
}

// ListModelCalls implements the ModelService.
func (r *Reports) ListModelCalls(ctx context.Context, request *modelv1.ListModelCallsRequest) (*modelv1.ListModelCallsResponse, error) {
	tenant, redactors := auth.Caller(ctx).Tenant, map[string]*redact.Redactor{"": r.Redactor}
	reply, err := r.Router.Records.List(ctx, tenant, request, min(cmp.Or(int(request.GetPageSize()), usualPage), largestPage))
	for _, call := range reply.GetCalls() {
		run := call.GetRunId()
		if _, known := redactors[run]; !known {
			if redactors[run], err = r.redactorOf(ctx, tenant, run); err != nil {
				return nil, err
			}
		}
		redactors[run].Part("model.failed", call)
	}
	return reply, err
}

// redactorOf hides all the content of a run that was deleted, since its rules have gone with it.
func (r *Reports) redactorOf(ctx context.Context, tenant, run string) (*redact.Redactor, error) {
	tail, err := r.Journal.Tail(ctx, tenant, run)
	if status.Code(err) == codes.NotFound {
		return redact.New(&corev1.Redaction{Events: []string{"*"}}), nil
	} else if err != nil {
		return nil, err
	}
	return r.Redactor.With(tail.GetRun().GetRedaction()), nil
}

// GetDailyBudget implements the ModelService.
func (r *Reports) GetDailyBudget(ctx context.Context, _ *modelv1.GetDailyBudgetRequest) (*modelv1.GetDailyBudgetResponse, error) {
	tenant := auth.Caller(ctx).Tenant
	daily, err := r.Router.Budgets.Daily(ctx, tenant, time.Now())
	if err == nil && daily == nil {
		err = status.Errorf(codes.NotFound, "the tenant %s has no daily budget; set budgets.daily in the server's config", tenant)
	}
	return &modelv1.GetDailyBudgetResponse{Budget: daily}, err
}
