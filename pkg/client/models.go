package client

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// DescribeModel returns the models that PROVIDER/MODEL or an alias stands for, in the configured order.
func (c *Client) DescribeModel(ctx context.Context, name string) ([]*modelv1.Model, error) {
	reply, err := c.models.DescribeModel(ctx, &modelv1.DescribeModelRequest{Name: name})
	return reply.GetModels(), err
}

// ModelCallOptions narrow a list of model calls.
type ModelCallOptions struct {
	// RunID keeps only the calls of this run, without those of its children.
	//
	// Defaults to every call, those from outside any run too.
	RunID string

	// Since keeps only the calls that ended at or after this time.
	//
	// Defaults to all that the server still has.
	Since time.Time
}

// ModelCalls yields the records of the tenant's model calls, in the order in which the calls ended.
// An error ends the sequence.
func (c *Client) ModelCalls(ctx context.Context, options ModelCallOptions) iter.Seq2[*modelv1.CallRecord, error] {
	return pages(func(token string) ([]*modelv1.CallRecord, string, error) {
		request := &modelv1.ListModelCallsRequest{RunId: options.RunID, PageToken: token}
		if !options.Since.IsZero() {
			request.StartTime = timestamppb.New(options.Since)
		}
		reply, err := c.models.ListModelCalls(ctx, request)
		return reply.GetCalls(), reply.GetNextPageToken(), err
	})
}

// DailyBudget returns the tenant's budget for today. It fails with NotFound when the tenant has none.
func (c *Client) DailyBudget(ctx context.Context) (*modelv1.DailyBudget, error) {
	reply, err := c.models.GetDailyBudget(ctx, &modelv1.GetDailyBudgetRequest{})
	return reply.GetBudget(), err
}
