package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// ending is a run whose outcome is decided, while its handlers run.
type ending struct {
	err          *corev1.Error
	cancellation *eventv1.Cancellation
	// outcome is on_complete or on_error. Either list is nil when the run has none to run.
	outcome, finally *list
}

func (s *State) foldEnding(e *eventv1.RunEnding) {
	s.main.closed = true
	if s.ending == nil {
		// A retry's handlers are not those of its source over again, so their calls have keys of their own.
		s.ending, s.keyRun = &ending{err: e.GetError()}, ""
		name, steps := s.outcomeHandler(e.GetError())
		s.ending.outcome = s.openHandler(name, steps)
		s.ending.finally = s.openHandler("finally", s.definition.Finally)
	}
	if e.GetCancellation() != nil {
		s.ending.cancellation, s.paused = e.GetCancellation(), false
	}
	s.bindError()
}

func (s *State) outcomeHandler(err *corev1.Error) (string, []*workflow.Step) {
	if err != nil {
		return "on_error", s.definition.OnError
	}
	return "on_complete", s.definition.OnComplete
}

func (s *State) openHandler(name string, steps []*workflow.Step) *list {
	if len(steps) == 0 {
		return nil
	}
	handler := s.openList(name, steps, nil, s.main.bindings)
	handler.outer = s.main
	return handler
}

// bindError gives each handler that has not begun the run's error as it stands.
func (s *State) bindError() {
	for _, handler := range []*list{s.ending.outcome, s.ending.finally} {
		if handler != nil && !handler.begun {
			handler.bindings = handler.bindings.with("error", errorJSON(s.ending.failure()))
		}
	}
}

// failure is why the run does not complete, if it does not. A handler's error hides no earlier one.
func (e *ending) failure() *corev1.Error {
	if e.cancellation != nil {
		return errCancelled
	}
	return cmp.Or(e.err, e.outcome.err(), e.finally.err())
}

// handlers returns the lists that are still to run, in order.
func (e *ending) handlers() []*list {
	var lists []*list
	if e.outcome != nil && !e.outcome.done && e.cancellation == nil {
		lists = append(lists, e.outcome)
	}
	if e.finally != nil && !e.finally.done && !e.cancellation.GetForce() {
		lists = append(lists, e.finally)
	}
	return lists
}

var errCancelled = fault.Workflow(fault.Cancelled, "it was cancelled")

// deadline is zero for a run that has no time-out, or is past its steps.
func (s *State) deadline() time.Time {
	if s.definition.Timeout == 0 || s.ending != nil || s.main.done {
		return time.Time{}
	}
	return s.startTime.Add(s.definition.Timeout)
}

func (s *State) timeoutError() *corev1.Error {
	return fault.Workflow(fault.Timeout, "the run did not end within its timeout of %s", s.definition.Timeout)
}

func (t *transition) advanceRun() {
	if t.ending == nil && !t.advanceSteps() {
		return
	}
	for _, handler := range t.ending.handlers() {
		if !t.advanceList(handler) {
			return
		}
	}
	t.endRun(t.ending.failure())
}

// advanceSteps reports whether the run has got to its handlers.
func (t *transition) advanceSteps() bool {
	var err *corev1.Error
	switch {
	case t.due(t.deadline()):
		err = t.timeoutError()
	case !t.main.begun && t.slot.state == slotNone:
		if err = t.requestFirstSlot(); err == nil && t.slot.state == slotRequested {
			return false
		}
	}
	if err == nil {
		if !t.main.begun && !t.hasSlot() || !t.advanceList(t.main) {
			return false
		}
		err = t.main.err()
	}
	if _, handler := t.outcomeHandler(err); len(t.open)+len(handler)+len(t.definition.Finally) == 0 && (err != nil || len(t.definition.OnError) == 0) {
		t.endRun(err)
		return false
	}
	if err == nil {
		_, err = t.runOutput()
	}
	t.beginEnding(&eventv1.RunEnding{Error: err})
	return true
}

// beginEnding decides the outcome, and cancels what that leaves no place for.
func (t *transition) beginEnding(decision *eventv1.RunEnding) {
	t.emit(&eventv1.Event{Payload: &eventv1.Event_RunEnding{RunEnding: decision}})
	for _, l := range []*list{t.main, t.ending.outcome, t.ending.finally} {
		if l != nil && !slices.Contains(t.ending.handlers(), l) {
			t.cancelList(l)
		}
	}
}

func (t *transition) endRun(err *corev1.Error) {
	var output string
	if err == nil {
		output, err = t.runOutput()
	}
	if err == nil && t.awaitsSnapshot() {
		return
	}
	e, usage, duration := &eventv1.Event{}, t.usage.proto(), t.since(t.startTime)
	switch {
	case t.ending != nil && t.ending.cancellation != nil:
		e.Payload = &eventv1.Event_RunCancelled{RunCancelled: &eventv1.RunCancelled{Reason: t.ending.cancellation.GetReason(), Usage: usage, Duration: duration}}
	case err != nil:
		e.Payload = &eventv1.Event_RunFailed{RunFailed: &eventv1.RunFailed{Error: err, Usage: usage, Duration: duration}}
	default:
		e.Payload = &eventv1.Event_RunCompleted{RunCompleted: &eventv1.RunCompleted{Output: &corev1.Json{Text: output}, Usage: usage, Duration: duration}}
	}
	t.emit(e)
}

func (t *transition) runOutput() (string, *corev1.Error) {
	if t.definition.Output == nil {
		output := t.main.outputsByID((*step).outputJSON)
		return output, t.checkOutput("the run's output", output, t.definition.OutputSchema)
	}
	output, err := t.definition.Output.JSON(t.main.variables())
	if err != nil {
		return "", t.expressionError(fmt.Errorf("output: %w", err))
	}
	return output, t.checkOutput("the run's output", output, t.definition.OutputSchema)
}
