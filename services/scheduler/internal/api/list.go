package api

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
)

// ListRuns implements the RunService.
func (r *Runs) ListRuns(ctx context.Context, request *runv1.ListRunsRequest) (*runv1.ListRunsResponse, error) {
	after, ok := index.ParseKey(request.GetPageToken())
	if !ok {
		return nil, errPageToken
	}
	for _, pair := range request.GetMetadata() {
		key, _, valued := strings.Cut(pair, "=")
		if !valued {
			return nil, status.Errorf(codes.InvalidArgument, "the metadata filter %.80q has no value; write it as KEY=VALUE", pair)
		}
		// The index has only what each run's own rules show, but the server's may have changed since.
		if probe := jsontext.Object(jsontext.Member{Key: key, Value: "0"}); r.Redactor.Metadata(&corev1.Json{Text: probe}).GetText() != probe {
			return nil, status.Errorf(codes.InvalidArgument, "the metadata key %.80q is redacted, so runs cannot be found by its value", key)
		}
	}
	runs, next, err := r.Index.List(ctx, index.Query{
		Tenant: auth.Caller(ctx).Tenant, Workflow: request.GetWorkflow(), Parent: request.GetParentRunId(), Source: request.GetSourceRunId(),
		Status: request.GetStatus(), From: timeBound(request.GetStartTime()), Until: timeBound(request.GetEndTime()), Metadata: request.GetMetadata(),
		Size: pageSize(request.GetPageSize()), After: after,
	})
	for i, run := range runs {
		runs[i] = r.Redactor.Run(run)
	}
	return &runv1.ListRunsResponse{Runs: runs, NextPageToken: next.String()}, err
}

func timeBound(stamp *timestamppb.Timestamp) *time.Time {
	if stamp == nil {
		return nil
	}
	at := stamp.AsTime()
	return &at
}
