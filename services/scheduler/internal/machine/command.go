package machine

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// defaultCallTimeout holds for each attempt of a `run` or `tool` step.
const defaultCallTimeout = 5 * time.Minute

// commandStep is a `run` step: one call to the sandbox.
type commandStep struct {
	plainStep
	command *workflow.Command
	failure *corev1.Error
}

// timedByCall is always so: the broker times each attempt, and time spent in an outage does not count.
func (*commandStep) timedByCall() bool { return true }

func (c *commandStep) fold(_ *State, e *eventv1.Event) bool {
	switch e.GetPayload().(type) {
	case *eventv1.Event_SandboxCommandStarted, *eventv1.Event_SandboxCommandCompleted:
	case *eventv1.Event_SandboxCommandFailed:
		c.failure = lastFailureOf(e).GetError()
	default:
		return false
	}
	return true
}

func (c *commandStep) advance(t *transition) {
	switch {
	case c.failure != nil:
		t.failStep(c.step, c.failure)
	case len(c.calls) == 0 && t.hasSlot():
		started, err := c.evaluate(c.variables())
		if failure := cmp.Or(t.checkOwnScope(workflow.Builtin(workflow.RunCode)), t.expressionError(err)); failure != nil {
			t.failStep(c.step, failure)
			return
		}
		t.emit(&eventv1.Event{
			Step: c.path, Call: t.nextAttempt(c.path + "/command"),
			Payload: &eventv1.Event_SandboxCommandStarted{SandboxCommandStarted: started},
		})
	}
}

func (c *commandStep) evaluate(variables expr.Variables) (*eventv1.CommandStarted, error) {
	cwd, err := c.command.Cwd.Text(variables)
	if err != nil {
		return nil, fmt.Errorf("cwd: %w", err)
	}
	stdin, err := c.command.Stdin.Text(variables)
	if err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	started := &eventv1.CommandStarted{Cwd: cwd, Stdin: stdin, Env: map[string]string{}}
	for _, variable := range c.command.Env {
		if started.Env[variable.Name], err = variable.Value.Text(variables); err != nil {
			return nil, fmt.Errorf("env %s: %w", variable.Name, err)
		}
	}
	return started, nil
}

func (c *commandStep) request(s *State, call *call) Call {
	started := call.start.GetSandboxCommandStarted()
	return s.inSandbox(call, &brokerv1.Command{
		Interpreter: c.command.Shell, Script: c.command.Script, Env: started.GetEnv(), Cwd: started.GetCwd(),
		Stdin: []byte(started.GetStdin()), Timeout: durationpb.New(cmp.Or(c.definition.Timeout, defaultCallTimeout)),
	})
}

// succeed also ends the step, so that the command's output is stored once.
func (c *commandStep) succeed(t *transition, call *call, result Result) {
	completed := call.event()
	completed.Payload = &eventv1.Event_SandboxCommandCompleted{SandboxCommandCompleted: &eventv1.CommandCompleted{
		ExitCode: result.Exit.GetCode(), Attachments: result.Exit.GetAttachments(), Duration: t.since(call.start.GetTime().AsTime()),
		Usage: result.consumed(),
	}}
	t.emit(completed)
	if result.Exit.GetCode() != 0 {
		t.failStep(c.step, t.exitError(result.Exit))
		return
	}
	t.completeStep(c.step, jsontext.Of(outputOf(result.Exit)))
}

// commandOutput is what a command gave, as a step's output or a tool's result shows it.
type commandOutput struct {
	Stdout      string       `json:"stdout"`
	Stderr      string       `json:"stderr"`
	ExitCode    int32        `json:"exit_code"`
	Attachments []attachment `json:"attachments,omitzero"`
}

func outputOf(exit *brokerv1.Exit) commandOutput {
	return commandOutput{string(exit.GetStdout()), string(exit.GetStderr()), exit.GetCode(), attachmentsOf(exit.GetAttachments())}
}

// exitError quotes the end of what the command wrote, which is where it says what went wrong.
func (s *State) exitError(exit *brokerv1.Exit) *corev1.Error {
	const quoted = 2 << 10
	said := bytes.TrimSpace(exit.GetStderr())
	if len(said) == 0 {
		said = bytes.TrimSpace(exit.GetStdout())
	}
	switch dropped := len(said) - quoted; {
	case len(said) == 0, dropped > 0 && s.redactor().KeyBefore(string(said), dropped):
		return fault.Workflow(fault.ExitStatus, "the command exited with code %d", exit.GetCode())
	case dropped > 0:
		said = append([]byte("…"), said[dropped:]...)
	}
	return fault.Workflow(fault.ExitStatus, "the command exited with code %d: %s", exit.GetCode(), said)
}
