package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// CancelOptions are the optional parts of a cancellation.
type CancelOptions struct {
	// Reason goes into the run's events.
	//
	// Defaults to none.
	Reason string

	// Force cancels the run's `finally` too.
	//
	// Defaults to letting it run.
	Force bool
}

// Cancel cancels a run, with its child runs and its calls in flight. The run has ended once its
// `finally` has, which [Client.Wait] waits for. A run that had ended is returned as it is.
//
// While the server is unavailable Cancel tries again for ten seconds.
func (c *Client) Cancel(ctx context.Context, runID string, options CancelOptions) (*runv1.Run, error) {
	var reply *runv1.CancelRunResponse
	err := insist(ctx, func() (err error) {
		reply, err = c.runs.CancelRun(ctx, &runv1.CancelRunRequest{Id: runID, Reason: options.Reason, Force: options.Force})
		return err
	})
	return reply.GetRun(), err
}

// Pause keeps a run from starting anything until [Client.Resume]. Its calls in flight finish.
func (c *Client) Pause(ctx context.Context, runID string) (*runv1.Run, error) {
	reply, err := c.runs.PauseRun(ctx, &runv1.PauseRunRequest{Id: runID})
	return reply.GetRun(), err
}

// Resume lets a paused run go on.
func (c *Client) Resume(ctx context.Context, runID string) (*runv1.Run, error) {
	reply, err := c.runs.ResumeRun(ctx, &runv1.ResumeRunRequest{Id: runID})
	return reply.GetRun(), err
}

// SignalOptions are the optional parts of an event.
type SignalOptions struct {
	// Payload is the output of the `wait` step that takes the event: any value that encoding/json
	// can encode.
	//
	// Defaults to null.
	Payload any

	// IdempotencyKey makes it safe to call Signal again: a run takes one event for each key.
	//
	// Defaults to a random key, which covers only the retries within one call of Signal.
	IdempotencyKey string
}

// Signal sends an event to a run, which keeps it until a `wait` step takes it. A run that has ended
// refuses it with FailedPrecondition.
//
// While the server is unavailable Signal tries again for ten seconds, and never sends two events.
func (c *Client) Signal(ctx context.Context, runID, event string, options SignalOptions) (*runv1.Run, error) {
	payload, err := encode(options.Payload)
	if err != nil {
		return nil, fmt.Errorf("encode the payload: %w", err)
	}
	request := &runv1.SignalRunRequest{Id: runID, Event: event, Payload: payload, IdempotencyKey: cmp.Or(options.IdempotencyKey, rand.Text())}
	var reply *runv1.SignalRunResponse
	err = insist(ctx, func() (err error) {
		reply, err = c.runs.SignalRun(ctx, request)
		return err
	})
	return reply.GetRun(), err
}

// Delete removes a run that has ended, with its child runs and its files.
func (c *Client) Delete(ctx context.Context, runID string) error {
	_, err := c.runs.DeleteRun(ctx, &runv1.DeleteRunRequest{Id: runID})
	return err
}
