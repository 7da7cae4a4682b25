package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// longestQuote is how many characters of a server's words go into an error.
const longestQuote = 4000

// callFailure is a call that got no result, with what is known of its fate.
type callFailure struct {
	cause error
	// unknown means that the call may have been carried out.
	unknown bool
	// stale means that the session ended before it got the call.
	stale bool
	// transient means that it is safe to make the call again, and may help.
	transient bool
	stderr    string
}

func (f *callFailure) Error() string { return f.cause.Error() }
func (f *callFailure) Unwrap() error { return f.cause }

// serverError is a server's fault, or that of its settings.
type serverError struct {
	code fault.Code
	error
}

// cutOffError is a server that went away, or a connection that broke.
type cutOffError struct{ error }

func (e cutOffError) Unwrap() error { return e.error }

// passingError is a server that did not take a request, and may take it later.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// toolError is what a tool said of its own failure.
type toolError string

func (e toolError) Error() string { return string(e) }

func tooLarge(limit units.Size) error {
	return serverError{fault.TooLarge, config.TooLarge("what it sent", "step_output", limit)}
}

// answerError words an error that followed the server's answer.
func answerError(err error) error {
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return fmt.Errorf("%s (error %d)", refusal.Message, refusal.Code)
	} else if errors.As(err, new(serverError)) || errors.As(err, new(toolError)) {
		return err
	}
	return fmt.Errorf("its answer cannot be used: %w", err)
}

// failed blames the workflow for whatever a server does, because an engine's failure ends an agent.
func (a *attempt) failed(ctx context.Context, err error) (*brokerv1.CallToolResponse, error) {
	failure := &effectv1.Failure{}
	if ctx.Err() != nil || errors.Is(err, errClosed) {
		return nil, err
	} else if broken, ok := errors.AsType[sandboxError](err); ok {
		if failure, err = a.Runner.Failure(ctx, a.run, broken.error); err != nil {
			return nil, err
		}
	} else if said, ok := errors.AsType[toolError](err); ok {
		failure.Error, failure.ToolError = fault.Workflow(fault.ToolFailed, "%s", quote(string(said))), true
	} else if errors.As(err, new(secret.UnreadableError)) {
		failure.Error = fault.Engine(fault.SandboxBroker, fault.Failed, "%s: %v", a.subject(), err)
	} else {
		failure = a.describe(err)
	}
	return &brokerv1.CallToolResponse{Result: &brokerv1.CallToolResponse_Failure{Failure: failure}}, nil
}

func (a *attempt) describe(err error) *effectv1.Failure {
	code, message := httptool.Explain(err)
	if known, ok := errors.AsType[serverError](err); ok {
		code, message = known.code, known.Error()
	}
	message = a.subject() + ": " + quote(a.scrubber.Text(message))
	transient := errors.As(err, new(passingError))
	if call, ok := errors.AsType[*callFailure](err); ok {
		if transient = transient || call.transient; call.unknown {
			message += "; the call may have taken effect"
		}
		if call.stderr != "" {
			message += ". Its standard error ends with:\n" + call.stderr
		}
	}
	return &effectv1.Failure{Error: fault.Workflow(code, "%s", message), Transient: transient}
}

func (a *attempt) subject() string {
	return "the MCP server " + a.call.GetMcp().GetServer().GetName()
}

func quote(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if start := fmt.Sprintf("%.*s", longestQuote, text); start != text {
		return start + "…"
	}
	return text
}
