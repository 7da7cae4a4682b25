package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// codeStep is a `code` step: a program in the sandbox, and the steps that it asks for. Whenever the
// program has no process and could go on, it is run again from its start.
type codeStep struct {
	plainStep
	code *workflow.Code

	// with is empty when the program gets the run's input.
	with  string
	steps *list
	// kinds has that of each step which the program has asked for, by id.
	kinds map[string]string
	// resting is set from when it is stopped for only waiting until one of its steps ends.
	resting bool
	failure *corev1.Error
}

// program returns the step that a call is the program of, or nil.
func (c *call) program() *codeStep {
	program, _ := c.step.kind.(*codeStep)
	return program
}

func (c *codeStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	if c.code.With == nil {
		return jsontext.Object(), nil
	}
	with, err := c.code.With.JSON(variables)
	if err != nil {
		return "", t.expressionError(fmt.Errorf("with: %w", err))
	}
	return jsontext.Object(member("with", with)), nil
}

func (c *codeStep) begin(s *State, input string) {
	c.with, c.kinds = string(decoded[fields](input)["with"]), map[string]string{}
	c.steps = s.openList(c.path, nil, c.step, c.bindings())
	c.steps.growing, c.steps.strategy = true, workflow.AllSettled
	for id, done := range c.kept {
		c.steps.ended[id], c.kinds[id] = done, done.definition.Kind
	}
}

// leave keeps what succeeded for the next attempt, unless that is a reviewer's wish to have it all done again.
func (c *codeStep) leave(s *State, retried bool) {
	if c.kept = nil; retried && c.steps != nil && c.review.seq != s.seq {
		c.forgetFailures()
		c.kept = c.steps.ended
	}
}

func (c *codeStep) forgetFailures() {
	if c.failure, c.resting = nil, false; c.steps == nil {
		return
	}
	for id, st := range c.steps.ended {
		if st.outcome == failed {
			delete(c.steps.ended, id)
			delete(c.kinds, id)
		}
	}
}

func (s *State) foldDeclared(e *eventv1.Event) bool {
	l, _ := s.findReady(e.GetStep())
	definition, err := s.definition.Declare(e.GetStepDeclared().GetDefinition().GetText(), s.limits)
	if l == nil || !l.growing || err != nil {
		return false
	}
	l.ready, l.definitions = append(l.ready, len(l.definitions)), append(l.definitions, definition)
	c := l.owner.kind.(*codeStep)
	c.kinds[definition.ID] = definition.Kind
	return true
}

// foldDone notes an event by which a program tells the end of a task's attempt, since its files are then saved. One
// that timed out or was cut off has left none to count on.
func (s *State) foldDone(st *step, e *eventv1.Event) {
	if st.definition.Kind == "task" && e.GetRemark() > 0 {
		b := s.sandboxOf(st.list.owner)
		b.used, b.changed, b.writes = true, true, b.writes+1
	}
}

func (c *codeStep) fold(_ *State, e *eventv1.Event) bool {
	switch failure := lastFailureOf(e); {
	case e.GetSandboxCommandStarted() != nil:
		c.resting = false
	case failure.GetOutcome() == eventv1.Outcome_OUTCOME_CANCELLED:
		c.resting = true
	case e.GetSandboxCommandFailed() != nil:
		c.failure = failure.GetError()
	default:
		return e.GetSandboxCommandCompleted() != nil
	}
	return true
}

var errResting = fault.Workflow(fault.Cancelled, "the program only waited, and runs again when it can go on")

func (c *codeStep) advance(t *transition) {
	if c.failure != nil {
		err := c.blame(c.failure)
		t.stopAttempt(c.step, err)
		t.failStep(c.step, err)
		return
	}
	switch t.advanceList(c.steps); {
	case len(c.calls) > 0, c.resting && len(c.tasks()) == 0, !t.hasSlot():
	default:
		if err := t.checkOwnScope(workflow.Builtin(workflow.RunCode)); err != nil {
			t.stopAttempt(c.step, err)
			t.failStep(c.step, err)
			return
		}
		t.emit(&eventv1.Event{
			Step: c.path, Call: t.nextAttempt(c.path + "/program"),
			Payload: &eventv1.Event_SandboxCommandStarted{SandboxCommandStarted: &eventv1.CommandStarted{}},
		})
	}
}

// blame returns the error of the program's step that an error names, which a program cannot make up, or
// else the error as the program's own.
func (c *codeStep) blame(err *corev1.Error) *corev1.Error {
	id, inside := strings.CutPrefix(err.GetStep(), c.path+".")
	if thrown := c.steps.ended[id]; inside && thrown != nil && thrown.err != nil {
		return thrown.err
	}
	err = proto.CloneOf(err)
	err.Step = c.path
	return err
}

// rest stops a program that says it only waits for some steps. The clock alone would not do: one that is slow to
// start, or has yet to hear that a step has ended, has work left which nothing would wake it for.
func (c *codeStep) rest(t *transition, program *call, awaited []string) {
	answered := func(name string) bool {
		id := workflow.DeclaredID(name)
		return c.kinds[id] == "" || c.steps.ended[id] != nil
	}
	working := func(st *step) bool {
		return st.kind == taskStep{plainStep{st}} || slices.ContainsFunc(st.calls, (*call).executing)
	}
	if len(c.steps.open) > 0 && !slices.ContainsFunc(c.steps.open, working) && !slices.ContainsFunc(awaited, answered) {
		t.failCall(program, &eventv1.CallFailed{Outcome: eventv1.Outcome_OUTCOME_CANCELLED, Error: errResting})
	}
}

func (c *codeStep) request(s *State, call *call) Call {
	start := jsontext.Object(
		member("input", cmp.Or(c.with, s.started.GetInput().GetText())), member("run", c.bindings()["run"].json),
		member("park_after_ms", jsontext.Of(s.definition.ParkAfter().Milliseconds())),
	)
	return s.inSandbox(call, &brokerv1.Command{Interpreter: c.code.Interpreter, Script: c.code.Bundle, Stdin: []byte(start), Dialogue: &brokerv1.Dialogue{}})
}

// succeed ends the step, and with it the steps that the program did not wait for.
func (c *codeStep) succeed(t *transition, call *call, result Result) {
	if !t.endDialogue(call, result, "the program exited without returning") {
		return
	}
	t.cancelList(c.steps)
	t.recountWishes()
	t.completeStep(c.step, result.Exit.GetResult().GetText())
}
