package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

const usualPage, largestPage = 100, 1000

// Reports is the public ModelService.
type Reports struct {
	modelv1.UnimplementedModelServiceServer

	Router *route.Router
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
	return r.Router.Records.List(ctx, auth.Caller(ctx).Tenant, request, min(cmp.Or(int(request.GetPageSize()), usualPage), largestPage))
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
