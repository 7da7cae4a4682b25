// Package api serves the scheduler's public calls.
package api

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/catalog"
	"github.com/runmesh/runmesh/services/scheduler/internal/graph"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Workflows is the WorkflowService.
type Workflows struct {
	workflowv1.UnimplementedWorkflowServiceServer

	Catalog *catalog.Catalog
	// Room refuses new work when the disk is full.
	Room func() error
}

// RegisterWorkflow implements the WorkflowService.
func (w *Workflows) RegisterWorkflow(ctx context.Context, request *workflowv1.RegisterWorkflowRequest) (*workflowv1.RegisterWorkflowResponse, error) {
	if err := w.Room(); err != nil {
		return nil, err
	}
	entry, err := w.Catalog.Register(ctx, auth.Caller(ctx).Tenant, request.GetSource())
	if problems, ok := errors.AsType[*yamldoc.Problems](err); ok {
		return nil, invalidWorkflow(problems)
	}
	return &workflowv1.RegisterWorkflowResponse{Workflow: entry}, err
}

func invalidWorkflow(problems *yamldoc.Problems) error {
	detail := &workflowv1.Problems{}
	for _, problem := range problems.List {
		detail.Problems = append(detail.Problems, &workflowv1.Problem{Line: int32(problem.Line), Column: int32(problem.Column), Message: problem.Message})
	}
	detailed, err := status.New(codes.InvalidArgument, problems.Error()).WithDetails(detail)
	if err != nil {
		return err
	}
	return detailed.Err()
}

// GetWorkflow implements the WorkflowService.
func (w *Workflows) GetWorkflow(ctx context.Context, request *workflowv1.GetWorkflowRequest) (*workflowv1.GetWorkflowResponse, error) {
	tenant := auth.Caller(ctx).Tenant
	entry, err := w.Catalog.Resolve(ctx, tenant, request.GetRef())
	if err != nil {
		return nil, err
	}
	entry.Source, err = w.Catalog.Source(ctx, tenant, entry.GetName(), entry.GetDigest())
	return &workflowv1.GetWorkflowResponse{Workflow: entry}, err
}

// GetWorkflowGraph implements the WorkflowService. It shows the tools that a run started now would use.
func (w *Workflows) GetWorkflowGraph(ctx context.Context, request *workflowv1.GetWorkflowGraphRequest) (*workflowv1.GetWorkflowGraphResponse, error) {
	tenant := auth.Caller(ctx).Tenant
	entry, err := w.Catalog.Resolve(ctx, tenant, request.GetRef())
	if err != nil {
		return nil, err
	}
	pins, err := w.Catalog.Pin(ctx, tenant, entry)
	if err != nil {
		return nil, err
	}
	definition, err := w.Catalog.Definition(ctx, tenant, entry.GetName(), entry.GetDigest(), pins)
	if err != nil {
		return nil, err
	}
	return &workflowv1.GetWorkflowGraphResponse{Graph: graph.Of(definition)}, nil
}

// GetWorkflowSchema implements the WorkflowService.
func (*Workflows) GetWorkflowSchema(context.Context, *workflowv1.GetWorkflowSchemaRequest) (*workflowv1.GetWorkflowSchemaResponse, error) {
	return &workflowv1.GetWorkflowSchemaResponse{Schema: &corev1.Json{Text: workflow.JSONSchema()}}, nil
}

// ListWorkflows implements the WorkflowService. A page's token is its last name.
func (w *Workflows) ListWorkflows(ctx context.Context, request *workflowv1.ListWorkflowsRequest) (*workflowv1.ListWorkflowsResponse, error) {
	if token := request.GetPageToken(); token != "" && !topology.ValidName(token) {
		return nil, errPageToken
	}
	entries, err := w.Catalog.List(ctx, auth.Caller(ctx).Tenant, request.GetPageToken())
	if size := pageSize(request.GetPageSize()); len(entries) > size {
		return &workflowv1.ListWorkflowsResponse{Workflows: entries[:size], NextPageToken: entries[size-1].GetName()}, nil
	}
	return &workflowv1.ListWorkflowsResponse{Workflows: entries}, err
}
