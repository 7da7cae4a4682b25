package clienttest

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

func outputOf(t *testing.T, run client.RunHandle) string {
	var output json.RawMessage
	_, err := run.Result(t.Context(), &output)
	require.NoError(t, err)
	return string(output)
}

func TestABareStringIsAMessage(t *testing.T) {
	c := connect(t)
	var run client.RunHandle
	for want, input := range map[string]any{
		`{"message":"{\"a\": 1}"}`: `{"a": 1}`,
		`{"message":""}`:           "",
		`"pointer"`:                new("pointer"),
		`"raw"`:                    json.RawMessage(`"raw"`),
	} {
		run = c.Run(start(t, c, echo, input).GetId())
		assert.Equal(t, want, outputOf(t, run))
	}
	fork, err := run.Fork(t.Context(), "same", client.ForkOptions{Input: "again"})
	require.NoError(t, err)
	assert.Equal(t, `{"message":"again"}`, outputOf(t, fork))
	fork, err = run.Fork(t.Context(), "same", client.ForkOptions{Output: "plain"})
	require.NoError(t, err)
	assert.Equal(t, `"plain"`, outputOf(t, fork))
}

func TestAHandleControlsItsRun(t *testing.T) {
	c, ctx := connect(t), t.Context()
	run := c.Run(start(t, c, `
name: w
steps:
  - {id: go, wait: {event: go}}
  - {id: draft, set: "${{ [steps.go, review.count] }}", review: true}
output: ${{ steps.draft }}`, nil).GetId())

	paused, err := run.Pause(ctx)
	require.NoError(t, err)
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_PAUSED, paused.GetStatus())
	_, err = run.Resume(ctx)
	require.NoError(t, err)
	_, err = run.Steer(ctx, "", "There is no agent.")
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	_, err = run.Signal(ctx, "go", client.SignalOptions{Payload: "now"})
	require.NoError(t, err)

	// decide answers a run's approvals in turn.
	type decision func(context.Context, client.ApprovalRef, client.DecisionOptions) error
	decide := func(run client.RunHandle, decisions ...decision) {
		var listeners client.Listeners
		client.On(&listeners, "approval.requested", func(ctx context.Context, event *eventv1.Event, asked *eventv1.ApprovalRequested) error {
			if event.GetInherited() {
				return nil
			}
			next := decisions[0]
			decisions = decisions[1:]
			return next(ctx, asked, client.DecisionOptions{Comment: "Hm."})
		})
		require.NoError(t, run.Listen(ctx, &listeners, client.WatchOptions{}))
		assert.Empty(t, decisions)
	}
	decide(run, run.Reject)
	_, err = run.Result(ctx, nil)
	var ended *client.RunError
	require.ErrorAs(t, err, &ended)
	assert.Equal(t, "rejected", ended.Run.GetError().GetCode())
	assert.Len(t, all(t, run.Events(ctx, client.EventsOptions{AfterSeq: 1})), int(ended.Run.GetLastSeq()-1))

	again, err := run.Retry(ctx, client.RetryOptions{})
	require.NoError(t, err)
	decide(again, again.Revise, again.Approve)
	assert.Equal(t, `["now",1]`, outputOf(t, again))

	require.NoError(t, again.Delete(ctx))
	_, err = again.Get(ctx)
	assert.Equal(t, codes.NotFound, status.Code(err))
}

func TestAHandleDecidesAnApprovalOfARunBelowIt(t *testing.T) {
	c, ctx := connect(t), t.Context()
	_, err := c.Register(ctx, `{name: child, steps: [{id: ask, approval: {message: Sure?}}], output: "${{ steps.ask.comment }}"}`)
	require.NoError(t, err)
	run := c.Run(start(t, c, `{name: parent, steps: [{id: below, workflow: child}]}`, nil).GetId())
	first := func(run client.RunHandle, eventType string) *eventv1.Event {
		for event, err := range run.Watch(ctx, client.WatchOptions{Types: []string{eventType}}) {
			require.NoError(t, err)
			return event
		}
		return nil
	}
	childID := first(run, "tool.started").GetToolStarted().GetChildRunId()
	first(c.Run(childID), "approval.requested")

	listed := all(t, run.Approvals(ctx))
	require.Len(t, listed, 1)
	whole, err := run.Approval(ctx, listed[0])
	require.NoError(t, err)
	assert.Equal(t, childID, whole.GetRunId())
	require.NoError(t, run.Approve(ctx, whole, client.DecisionOptions{Comment: "Yes."}))
	assert.Equal(t, `{"below":"Yes."}`, outputOf(t, run))
}
