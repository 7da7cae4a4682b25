package machine

import (
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// step is one execution of a step's definition.
type step struct {
	definition *workflow.Step
	path       string
	list       *list
	startTime  time.Time
	// deadline is zero when the step has none, or leaves its time-out to its call.
	deadline time.Time

	// kind is nil once the step has ended, which lets go of all that it held.
	kind kind
	// calls are those that have started and not had their last attempt end.
	calls  []*call
	output lazyValue
	err    *corev1.Error
}

// kind is the state and the rules of one kind of step.
type kind interface {
	// fold applies an event of the step, and reports whether the kind has such events.
	fold(s *State, e *eventv1.Event) bool
	// advance emits all that can happen to the step now, up to its end.
	advance(t *transition)
	// fail ends the step with an error, once no call of it is open.
	fail(t *transition, err *corev1.Error)
}

func newKind(s *step) kind {
	switch action := s.definition.Action.(type) {
	case *workflow.Set:
		return &setStep{plainStep{s}, action}
	case *workflow.Command:
		return newCommandStep(s, action)
	case *workflow.Ask:
		return &agentStep{step: s, ask: action, usage: &corev1.Usage{}}
	default:
		panic("a step of no known kind")
	}
}

// plainStep is the part of a kind that has no events of its own to fold or to end with.
type plainStep struct {
	*step
}

func (plainStep) fold(*State, *eventv1.Event) bool        { return false }
func (p plainStep) fail(t *transition, err *corev1.Error) { t.failStep(p.step, err) }

// foldStep reports whether the event fits.
func (s *State) foldStep(e *eventv1.Event) bool {
	if e.GetStepStarted() != nil {
		return s.foldStepStarted(e)
	}
	st := s.open[e.GetStep()]
	switch {
	case st == nil:
		return false
	case e.GetStepCompleted() != nil:
		st.output = lazyValue{json: e.GetStepCompleted().GetOutput().GetText()}
		st.list.completed[st.definition.ID] = st
	case e.GetStepFailed() != nil:
		st.err = e.GetStepFailed().GetError()
	default:
		return (e.GetCall() == nil || s.foldCall(st, e)) && st.kind.fold(s, e)
	}
	st.kind = nil
	delete(s.open, st.path)
	return true
}

func (s *State) foldStepStarted(e *eventv1.Event) bool {
	definition := s.root.next()
	if definition == nil || definition.ID != e.GetStep() {
		return false
	}
	st := &step{definition: definition, path: e.GetStep(), list: s.root, startTime: s.time}
	if definition.Timeout > 0 {
		st.deadline = s.time.Add(definition.Timeout)
	}
	st.kind = newKind(st)
	s.root.steps = append(s.root.steps, st)
	s.open[st.path] = st
	return true
}

// advanceStep reports whether the step has ended.
func (t *transition) advanceStep(s *step) bool {
	switch {
	case s.kind == nil:
	case !s.deadline.IsZero() && !t.now.Before(s.deadline):
		err := fault.Workflow(fault.Timeout, "the step did not end within its timeout of %s", s.definition.Timeout)
		t.abandonCalls(s, err)
		s.kind.fail(t, err)
	default:
		t.retryDueCalls(s)
		s.kind.advance(t)
	}
	return s.kind == nil
}

func (t *transition) completeStep(s *step, output string) {
	if err := t.checkSize("the step's output", output); err != nil {
		t.failStep(s, err)
		return
	}
	t.emit(&eventv1.Event{Step: s.path, Payload: &eventv1.Event_StepCompleted{StepCompleted: &eventv1.StepCompleted{
		Output: &corev1.Json{Text: output}, Duration: t.since(s.startTime),
	}}})
}

func (t *transition) failStep(s *step, err *corev1.Error) {
	t.emit(&eventv1.Event{Step: s.path, Payload: &eventv1.Event_StepFailed{StepFailed: &eventv1.StepFailed{
		Error: s.own(err), Duration: t.since(s.startTime),
	}}})
}

// own returns an error with the step's path on it.
func (s *step) own(err *corev1.Error) *corev1.Error {
	err = proto.CloneOf(err)
	err.Step = s.path
	return err
}
