package api

import (
	"context"
	"strconv"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
)

// ListRuns implements the RunService.
func (r *Runs) ListRuns(ctx context.Context, request *runv1.ListRunsRequest) (*runv1.ListRunsResponse, error) {
	query := index.Query{Tenant: auth.Caller(ctx).Tenant, Workflow: request.GetWorkflow(), Status: request.GetStatus(), Size: pageSize(request.GetPageSize())}
	if token := request.GetPageToken(); token != "" {
		var err error
		if query.Before, err = strconv.ParseInt(token, 10, 64); err != nil || query.Before < 1 {
			return nil, errPageToken
		}
	}
	page, err := r.Index.List(ctx, query)
	if err != nil {
		return nil, err
	}
	reply := &runv1.ListRunsResponse{Runs: page.Runs}
	if page.Next > 0 {
		reply.NextPageToken = strconv.FormatInt(page.Next, 10)
	}
	return reply, nil
}
