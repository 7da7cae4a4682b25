package api

import (
	"context"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
)

// DeleteRun implements the RunService.
func (r *Runs) DeleteRun(ctx context.Context, request *runv1.DeleteRunRequest) (*runv1.DeleteRunResponse, error) {
	return &runv1.DeleteRunResponse{}, r.Deleter.Delete(ctx, auth.Caller(ctx).Tenant, request.GetId())
}
