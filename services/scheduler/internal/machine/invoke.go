package machine

import (
	"cmp"
	"fmt"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// invokeStep is a `tool` or `workflow` step: one call of a tool.
type invokeStep struct {
	plainStep
	invoke *workflow.Invoke

	// taken is set once a service or a worker has had the call, and child if that is a run.
	taken   bool
	child   string
	answer  *eventv1.ToolCompleted
	failure *corev1.Error
}

func (i *invokeStep) callID() string { return i.path + "/tool" }

func (i *invokeStep) toolOf(*State, *eventv1.Event) *workflow.Tool {
	return i.invoke.Tool
}

func (i *invokeStep) toolTimeout(*call) time.Duration {
	return cmp.Or(i.definition.Timeout, defaultCallTimeout)
}

// timedByCall leaves to the machine only the waits for a child run and for a first worker.
func (i *invokeStep) timedByCall() bool {
	tool := i.invoke.Tool
	return i.answer != nil || i.failure != nil || tool.Workflow == "" && (tool.Queue == "" || i.taken)
}

func (i *invokeStep) fold(_ *State, e *eventv1.Event) bool {
	switch e.GetPayload().(type) {
	case *eventv1.Event_ToolQueued:
	case *eventv1.Event_ToolStarted:
		i.taken, i.child = true, e.GetToolStarted().GetChildRunId()
	case *eventv1.Event_ToolCompleted:
		i.answer = e.GetToolCompleted()
	case *eventv1.Event_ToolFailed:
		i.failure = lastFailureOf(e).GetError()
	default:
		return false
	}
	return true
}

func (i *invokeStep) advance(t *transition) {
	switch {
	case i.failure != nil:
		t.failStep(i.step, i.failure)
	case i.answer.GetOutcome() == eventv1.Outcome_OUTCOME_SUCCEEDED:
		t.completeStep(i.step, i.answer.GetResult().GetText())
	case i.answer != nil:
		t.failStep(i.step, t.toolError(i.answer))
	case len(i.calls) == 0 && (i.invoke.Tool.Workflow != "" || t.hasSlot()):
		arguments, failure := i.arguments(t)
		loans, err := i.loans(t.State)
		if i.definition.Kind == "tool" { // A child run is bounded as this one is.
			failure = cmp.Or(t.checkOwnScope(i.invoke.Tool), failure)
		}
		if failure = cmp.Or(failure, t.expressionError(err)); failure != nil {
			t.failStep(i.step, failure)
			return
		}
		e := &eventv1.Event{Step: i.path, Call: t.nextAttempt(i.callID())}
		t.startTool(e, i.invoke.Tool, &eventv1.ToolStarted{Arguments: &corev1.Json{Text: arguments}, Loans: loans})
	}
}

func (i *invokeStep) arguments(t *transition) (string, *corev1.Error) {
	arguments, err := i.invoke.With.JSON(i.variables())
	switch {
	case err != nil:
		return "", t.expressionError(fmt.Errorf("with: %w", err))
	case i.invoke.With == nil && i.invoke.PassesInput:
		arguments = t.started.GetInput().GetText()
	case i.invoke.With == nil:
		arguments = jsontext.Object()
	}
	if err := checkArguments(i.invoke.Tool, arguments); err != nil {
		return "", fault.Workflow(fault.InvalidInput, "%v", err)
	}
	return arguments, nil
}
