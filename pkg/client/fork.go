package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// ForkOptions are what a fork does differently from its source.
type ForkOptions struct {
	// Turn is the turn of the step's agent to take again, from 0. The agent keeps the turns before it.
	//
	// Defaults to running the whole step again.
	Turn *int32

	// Input replaces the run's input from there on, and is written as in [StartOptions].
	//
	// Defaults to the source's.
	Input any

	// Model replaces the model of every agent from there on: PROVIDER/MODEL or an alias.
	//
	// Defaults to the source's.
	Model string

	// Workflow is another definition of the workflow: NAME for the latest, NAME@VERSION or NAME@DIGEST.
	//
	// Defaults to the source's.
	Workflow string

	// Prompt and System replace the prompt of the step and the system prompt of its agent. They hold
	// no expressions.
	//
	// Each defaults to the workflow's.
	Prompt, System *string

	// Feedback is a message that the step's agent gets with its task, or before its next turn.
	//
	// Defaults to none.
	Feedback string

	// KeepConversation has the agent go on after its last turn, with Feedback.
	//
	// Defaults to starting afresh.
	KeepConversation bool

	// Output keeps the step too, and replaces its output with any value that encoding/json can encode.
	// Write null as a [encoding/json.RawMessage].
	//
	// Defaults to running the step again.
	Output any

	// IdempotencyKey makes it safe to call Fork again: a source and a key stand for one run.
	//
	// Defaults to a random key, which covers only the retries within one call of Fork.
	IdempotencyKey string
}

// Fork starts a run that keeps all that came before a step of another, files too, and runs that step
// again. step is a path or, with a turn, a sub-agent's id. The source does not change. A point that
// cannot be gone back to is refused with FailedPrecondition.
//
// While the server is unavailable Fork tries again for ten seconds, and never starts two runs.
func (c *Client) Fork(ctx context.Context, runID, step string, options ForkOptions) (*runv1.Run, error) {
	input, err := encodeInput(options.Input)
	if err != nil {
		return nil, fmt.Errorf("encode the input: %w", err)
	}
	output, err := encode(options.Output)
	if err != nil {
		return nil, fmt.Errorf("encode the output: %w", err)
	}
	request := &runv1.ForkRunRequest{
		Id: runID, Step: step, Turn: options.Turn, Input: input, Model: options.Model, Workflow: options.Workflow,
		Prompt: options.Prompt, System: options.System, Feedback: options.Feedback, KeepConversation: options.KeepConversation,
		Output: output, IdempotencyKey: cmp.Or(options.IdempotencyKey, rand.Text()),
	}
	var reply *runv1.ForkRunResponse
	err = insist(ctx, func() (err error) {
		reply, err = c.runs.ForkRun(ctx, request)
		return err
	})
	return reply.GetRun(), err
}

// RetryOptions are what a retry does differently from its source.
type RetryOptions struct {
	// Model and Workflow are as in [ForkOptions].
	//
	// Each defaults to the source's.
	Model, Workflow string

	// IdempotencyKey makes it safe to call Retry again: a source and a key stand for one run.
	//
	// Defaults to a random key, which covers only the attempts within one call of Retry.
	IdempotencyKey string
}

// Retry starts a run that keeps all that succeeded in one that failed or was cancelled. Any other
// run is refused with FailedPrecondition.
//
// While the server is unavailable Retry tries again for ten seconds, and never starts two runs.
func (c *Client) Retry(ctx context.Context, runID string, options RetryOptions) (*runv1.Run, error) {
	request := &runv1.RetryRunRequest{
		Id: runID, Model: options.Model, Workflow: options.Workflow, IdempotencyKey: cmp.Or(options.IdempotencyKey, rand.Text()),
	}
	var reply *runv1.RetryRunResponse
	err := insist(ctx, func() (err error) {
		reply, err = c.runs.RetryRun(ctx, request)
		return err
	})
	return reply.GetRun(), err
}
