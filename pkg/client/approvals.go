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

// Approval returns a pending approval whole, where [Client.Approvals] abridges one of over 1 MiB.
func (c *Client) Approval(ctx context.Context, runID, approvalID string) (*approvalv1.Approval, error) {
	reply, err := c.approvals.GetApproval(ctx, &approvalv1.GetApprovalRequest{RunId: runID, Id: approvalID})
	return reply.GetApproval(), err
}

// DecisionOptions are what a person adds to a decision.
type DecisionOptions struct {
	// Comment goes into an `approval` step's output or a rejected step's error. A model is told it as
	// the reason for a rejection, as what to revise, or as the answer to its question.
	//
	// Defaults to none.
	Comment string

	// Data is anything that encoding/json can encode: an `approval` step's data, the answer to a
	// question, or what takes the place of a tool call's arguments or of its result.
	//
	// Defaults to null.
	Data any
}

// Approve lets what was asked go ahead. runID is the approval's own run. The first decision wins, and
// a later one fails with FailedPrecondition. Data that does not fit the tool or the question fails
// with InvalidArgument, and leaves the approval pending.
func (c *Client) Approve(ctx context.Context, runID, approvalID string, options DecisionOptions) error {
	data, err := encode(options.Data)
	if err != nil {
		return fmt.Errorf("encode the data: %w", err)
	}
	_, err = c.approvals.Approve(ctx, &approvalv1.ApproveRequest{RunId: runID, Id: approvalID, Comment: options.Comment, Data: data})
	return err
}

// Reject fails the step or the call. An agent's model is told the comment, and goes on. Otherwise it is
// like [Client.Approve].
func (c *Client) Reject(ctx context.Context, runID, approvalID string, options DecisionOptions) error {
	data, err := encode(options.Data)
	if err != nil {
		return fmt.Errorf("encode the data: %w", err)
	}
	_, err = c.approvals.Reject(ctx, &approvalv1.RejectRequest{RunId: runID, Id: approvalID, Comment: options.Comment, Data: data})
	return err
}

// Revise has a reviewed step run again with the comment. For a tool call or its result, it approves
// with Data, and without Data it rejects. Any other approval refuses it with InvalidArgument.
func (c *Client) Revise(ctx context.Context, runID, approvalID string, options DecisionOptions) error {
	data, err := encode(options.Data)
	if err != nil {
		return fmt.Errorf("encode the data: %w", err)
	}
	_, err = c.approvals.Revise(ctx, &approvalv1.ReviseRequest{RunId: runID, Id: approvalID, Comment: options.Comment, Data: data})
	return err
}
