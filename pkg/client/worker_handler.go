package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
)

// ToolCall says whose call a handler is making, and leads to that run's files and sandbox.
type ToolCall struct {
	// Tenant, RunID and Workflow are the run's, and Step is the path of the step that calls.
	Tenant, RunID, Workflow, Step string
	// Attempt counts the call's attempts from 1.
	Attempt int
	// IdempotencyKey is the same for every attempt at this call, and for no other call. Give it to
	// whatever must not happen twice.
	IdempotencyKey string
	// Identity is the token in which the calling agent, or the run, signs this attempt. Package
	// identity checks it, back to the principal who started the run. It is empty unless the tool has
	// `identity: true`.
	Identity string
	// Traceparent is the attempt's span as in W3C Trace Context, under which the handler's own spans go.
	// It is empty unless the server has traces on.
	Traceparent string

	held *heldCall
}

// Handler is a tool's code, made by [Handle].
type Handler struct {
	tool              string
	arguments, result reflect.Type
	run               func(ctx context.Context, call ToolCall, arguments string) (string, error)
}

// Tool returns the name of the tool that the handler serves.
func (h Handler) Tool() string { return h.tool }

// Types returns what the handler takes and gives, from which package workflow derives the tool's schemas.
func (h Handler) Types() (arguments, result reflect.Type) { return h.arguments, h.result }

// Handle returns the handler of the tool with this name in a workflow's `tools`. The arguments and
// the result go through encoding/json, and a number decoded into `any` is a [json.Number].
//
// The function's context ends at the call's time-out, and when the call is cancelled. Its error,
// or its panic, fails the attempt with the code tool_failed.
func Handle[Arguments, Result any](tool string, run func(context.Context, ToolCall, Arguments) (Result, error)) Handler {
	return Handler{tool, reflect.TypeFor[Arguments](), reflect.TypeFor[Result](), func(ctx context.Context, call ToolCall, text string) (string, error) {
		var arguments Arguments
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&arguments); err != nil {
			return "", fmt.Errorf("the arguments do not fit the handler: %w", err)
		}
		result, err := run(ctx, call, arguments)
		if err != nil {
			return "", err
		}
		value, err := encode(&result)
		if err != nil {
			return "", fmt.Errorf("the handler's result has no JSON form: %w", err)
		}
		return value.GetText(), nil
	}}
}

// invoke runs a call's handler, and reports how it ended, even if that was by runtime.Goexit.
func (w *worker) invoke(ctx context.Context, call *workerv1.Call, report func(*workerv1.Result)) {
	result := failure(call, "the handler ended its goroutine")
	defer func() {
		if cause := recover(); cause != nil {
			w.log.Error("a handler panicked", "tool", call.GetTool(), "run", call.GetRunId(), "panic", cause, "stack", string(debug.Stack()))
			result = failure(call, fmt.Sprint("the handler panicked: ", cause))
		}
		report(result)
	}()
	handler, known := w.handlers[call.GetTool()]
	if !known {
		result = failure(call, fmt.Sprintf("the worker %s has no handler for the tool %q; each worker of a queue must serve all its tools", w.name, call.GetTool()))
		return
	}
	held := &heldCall{worker: w, id: call.GetId()}
	text, err := handler.run(ctx, ToolCall{
		Tenant: call.GetTenant(), RunID: call.GetRunId(), Workflow: call.GetWorkflow(), Step: call.GetStep(),
		Attempt: int(call.GetAttempt()), IdempotencyKey: call.GetIdempotencyKey(), Identity: call.GetIdentity(),
		Traceparent: call.GetTraceparent(), held: held,
	}, call.GetArguments().GetText())
	switch {
	case err == nil:
		result.Outcome, result.Attachments = &workerv1.Result_Json{Json: []byte(text)}, held.attachments()
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		result.Outcome = &workerv1.Result_TimedOut{TimedOut: true}
	default:
		result = failure(call, err.Error())
	}
}

// failure makes any message fit to be sent, since one that broke the stream would be sent again.
func failure(call *workerv1.Call, message string) *workerv1.Result {
	const longest = 8 << 10
	message = strings.ToValidUTF8(message[:min(len(message), longest)], "\ufffd")
	return &workerv1.Result{Id: call.GetId(), Outcome: &workerv1.Result_Error{Error: message}}
}
