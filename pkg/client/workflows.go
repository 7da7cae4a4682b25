package client

import (
	"context"
	"iter"

	"google.golang.org/grpc/status"

	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
)

// Register checks a workflow's source, in YAML or JSON, and makes it the latest of its name.
// [Problems] lists the mistakes in a source that was refused.
func (c *Client) Register(ctx context.Context, source string) (*workflowv1.Workflow, error) {
	reply, err := c.workflows.RegisterWorkflow(ctx, &workflowv1.RegisterWorkflowRequest{Source: source})
	return reply.GetWorkflow(), err
}

// Problems returns the mistakes for which [Client.Register] refused a source, and nil for any
// other error.
func Problems(err error) []*workflowv1.Problem {
	for _, detail := range status.Convert(err).Details() {
		if problems, ok := detail.(*workflowv1.Problems); ok {
			return problems.GetProblems()
		}
	}
	return nil
}

// Ref returns the reference that means exactly this definition, whatever is registered later.
func Ref(workflow *workflowv1.Workflow) string {
	return workflow.GetName() + "@" + workflow.GetDigest()
}

// Workflow returns a definition with its source. ref is NAME for the latest, NAME@VERSION or
// NAME@DIGEST.
func (c *Client) Workflow(ctx context.Context, ref string) (*workflowv1.Workflow, error) {
	reply, err := c.workflows.GetWorkflow(ctx, &workflowv1.GetWorkflowRequest{Ref: ref})
	return reply.GetWorkflow(), err
}

// Workflows yields the latest definition of each workflow, by name and without its source. An
// error ends the sequence.
func (c *Client) Workflows(ctx context.Context) iter.Seq2[*workflowv1.Workflow, error] {
	return pages(func(token string) ([]*workflowv1.Workflow, string, error) {
		reply, err := c.workflows.ListWorkflows(ctx, &workflowv1.ListWorkflowsRequest{PageToken: token})
		return reply.GetWorkflows(), reply.GetNextPageToken(), err
	})
}

// Graph returns a definition's static graph. ref is as for [Client.Workflow].
func (c *Client) Graph(ctx context.Context, ref string) (*workflowv1.Graph, error) {
	reply, err := c.workflows.GetWorkflowGraph(ctx, &workflowv1.GetWorkflowGraphRequest{Ref: ref})
	return reply.GetGraph(), err
}

// Triggers yields the triggers of a workflow's latest definition, or of every workflow's when the
// name is empty. An error ends the sequence.
func (c *Client) Triggers(ctx context.Context, workflow string) iter.Seq2[*triggerv1.Trigger, error] {
	return pages(func(token string) ([]*triggerv1.Trigger, string, error) {
		reply, err := c.triggers.ListTriggers(ctx, &triggerv1.ListTriggersRequest{Workflow: workflow, PageToken: token})
		return reply.GetTriggers(), reply.GetNextPageToken(), err
	})
}
