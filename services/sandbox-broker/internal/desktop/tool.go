package desktop

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// Tool carries out `computer`.
type Tool struct {
	Runner *command.Runner
	Files  *files.Store
}

var (
	errTimeout  = errors.New("the call did not end within its time-out")
	errNoScreen = driver.UnsupportedError("the tool computer needs a screen, which `sandbox: {desktop: true}` gives")
)

// Call makes one attempt at a call. An error means that the outcome is unknown.
func (t *Tool) Call(ctx context.Context, request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error) {
	call, reply := request.GetCall(), &brokerv1.CallToolResponse{}
	id := command.IDOf(request.GetTicket().GetTenant(), request.GetTicket().GetRunId(), call.GetSandbox().GetName())
	err := t.perform(ctx, id, call, reply)
	var failure *effectv1.Failure
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(err, errTimeout):
		failure = &effectv1.Failure{Error: fault.Workflow(fault.Timeout, "%v of %s", errTimeout, call.GetTimeout().AsDuration())}
	case errors.As(err, new(InvalidError)), errors.As(err, new(FailedError)):
		failure = &effectv1.Failure{Error: fault.Workflow(fault.ToolFailed, "%v", err), ToolError: true}
	default:
		if failure, err = t.Runner.Failure(ctx, id, err); err != nil {
			return nil, err
		}
	}
	reply.Result = &brokerv1.CallToolResponse_Failure{Failure: failure}
	return reply, nil
}

func (t *Tool) perform(ctx context.Context, id driver.ID, call *brokerv1.ToolCall, reply *brokerv1.CallToolResponse) error {
	if !call.GetSandbox().GetDesktop() {
		return errNoScreen
	}
	work, err := parseCall(call.GetArguments().GetText())
	if err != nil {
		return err
	}
	var done outcome
	trace, err := t.Runner.Change(ctx, id, call.GetSandbox(), func(session *command.Session) (err error) {
		// As for a command, the time that the sandbox takes to be ready does not count.
		ctx, cancel := context.WithTimeoutCause(ctx, call.GetTimeout().AsDuration(), errTimeout)
		defer cancel()
		if done, err = work(ctx, session); err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
	if reply.Checkpoint, reply.Refusals = trace.Checkpoint, trace.Refusals; err != nil {
		return err
	}
	reply.Result = &brokerv1.CallToolResponse_Value{Value: &corev1.Json{Text: jsontext.Of(done.value)}}
	if done.png == nil {
		return nil
	}
	return t.Runner.UntilStored(ctx, id, func() error {
		stored, err := t.Files.Put(ctx, id.Tenant, "screenshot.png", "", bytes.NewReader(done.png))
		if err == nil {
			reply.Attachments = []*corev1.File{stored}
		}
		return err
	})
}

// outcome is a call's result, and the picture that goes with it.
type outcome struct {
	value any
	png   []byte
}

// work is what a call does on the screen.
type work func(context.Context, *command.Session) (outcome, error)

func screenshot(ctx context.Context, session *command.Session) (outcome, error) {
	png, err := Screenshot(ctx, session)
	return outcome{fmt.Sprintf("[A screenshot (%dx%d) is attached.]", Width, Height), png}, err
}

func cursorPosition(ctx context.Context, session *command.Session) (outcome, error) {
	state, err := Describe(ctx, session)
	return outcome{value: map[string]int{"x": state.Cursor.X, "y": state.Cursor.Y}}, err
}

func screenSize(ctx context.Context, session *command.Session) (outcome, error) {
	state, err := Describe(ctx, session)
	return outcome{value: map[string]int{"width": state.Size.X, "height": state.Size.Y}}, err
}

func (a Action) work(ctx context.Context, session *command.Session) (outcome, error) {
	return outcome{value: "Done."}, a.Do(ctx, session)
}
