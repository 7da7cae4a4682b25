package client

import (
	"context"
	"fmt"
	"iter"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
)

// Approvals yields the pending approvals, oldest first: all of them when runID is empty, and
// otherwise that run's and, unless it is a child, those of the runs below it. An error ends the
// sequence.
func (c *Client) Approvals(ctx context.Context, runID string) iter.Seq2[*approvalv1.Approval, error] {
	return pages(func(token string) ([]*approvalv1.Approval, string, error) {
		reply, err := c.approvals.ListApprovals(ctx, &approvalv1.ListApprovalsRequest{RunId: runID, PageToken: token})
		return reply.GetApprovals(), reply.GetNextPageToken(), err
	})
}

// DecisionOptions are what a person adds to a decision.
type DecisionOptions struct {
	// Comment goes into the step's output, or into its error.
	//
	// Defaults to none.
	Comment string

	// Data is a value for the workflow: anything that encoding/json can encode.
	//
	// Defaults to null.
	Data any
}

// Approve completes an `approval` step, or has an interrupted call made again. runID is the
// approval's own run. The first decision wins, and a later one fails with FailedPrecondition.
func (c *Client) Approve(ctx context.Context, runID, approvalID string, options DecisionOptions) error {
	data, err := encode(options.Data)
	if err != nil {
		return fmt.Errorf("encode the data: %w", err)
	}
	_, err = c.approvals.Approve(ctx, &approvalv1.ApproveRequest{RunId: runID, Id: approvalID, Comment: options.Comment, Data: data})
	return err
}

// Reject fails an `approval` step or an interrupted call. Otherwise it is like [Client.Approve].
func (c *Client) Reject(ctx context.Context, runID, approvalID string, options DecisionOptions) error {
	data, err := encode(options.Data)
	if err != nil {
		return fmt.Errorf("encode the data: %w", err)
	}
	_, err = c.approvals.Reject(ctx, &approvalv1.RejectRequest{RunId: runID, Id: approvalID, Comment: options.Comment, Data: data})
	return err
}
