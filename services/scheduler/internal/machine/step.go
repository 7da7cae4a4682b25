package machine

import (
	"fmt"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// step is one execution of a step's definition, through all its attempts.
type step struct {
	definition *workflow.Step
	path       string
	list       *list
	startSeq   int64
	startTime  time.Time
	// repeatable is set when the step, or one around it, may be retried or revised.
	repeatable bool
	// usage is what all its attempts consumed, with the steps inside.
	usage usage
	// sandbox is nil unless the step has one of its own, which lasts through all its attempts.
	sandbox *sandbox

	attempt     int32
	attemptSeq  int64
	attemptTime time.Time
	// kind is nil between two attempts, until retryTime, and once the step has ended.
	kind      kind
	retryTime time.Time
	// calls, approvals and lists are those of the attempt that are open.
	calls     []*call
	approvals []*eventv1.Event
	lists     []*list

	// steered has what people have told its own agent, which each attempt is told again.
	steered []string
	// kept has the steps that its program completed in earlier attempts, by id.
	kept    map[string]*step
	review  review
	outcome outcome
	output  lazyValue
	err     *corev1.Error
}

type outcome int

const (
	undecided outcome = iota
	completed
	skipped
	failed
	cancelled
)

func (s *step) outputJSON() string { return s.output.json }

// deadline is zero unless the machine is to end the attempt at some time.
func (s *step) deadline() time.Time {
	if s.definition.Timeout == 0 || s.kind == nil || s.kind.timedByCall() {
		return time.Time{}
	}
	return s.attemptTime.Add(s.definition.Timeout)
}

// foldStep reports whether the event fits.
func (s *State) foldStep(e *eventv1.Event) bool {
	if e.GetStepDeclared() != nil {
		return s.foldDeclared(e)
	}
	st := s.open[e.GetStep()]
	if st == nil && (e.GetStepStarted() != nil || e.GetStepSkipped() != nil) {
		st = s.admit(e.GetStep())
	}
	if st == nil {
		return false
	}
	s.foldDone(st, e)
	st.output.json = jsontext.Null
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_StepStarted:
		st.attempt, st.attemptSeq, st.attemptTime, st.kind = st.attempt+1, s.seq, s.time, newKind(st)
		if input := payload.StepStarted.GetInput(); input != nil {
			st.kind.begin(s, input.GetText())
		}
	case *eventv1.Event_StepRetrying:
		s.dropAttempt(st, true)
		st.retryTime = payload.StepRetrying.GetRetryTime().AsTime()
	case *eventv1.Event_StepCompleted:
		st.output.json = payload.StepCompleted.GetOutput().GetText()
		s.dismiss(st, completed)
	case *eventv1.Event_StepFailed:
		s.foldFailure(st, payload.StepFailed)
	case *eventv1.Event_StepSkipped:
		s.dismiss(st, skipped)
	case *eventv1.Event_StepCancelled:
		s.dismiss(st, cancelled)
	case *eventv1.Event_SandboxCheckpointed, *eventv1.Event_SandboxRolledBack, *eventv1.Event_SandboxPlaced:
		s.foldSandbox(s.sandboxFor(st, e), e)
	case *eventv1.Event_ToolHooked:
		return st.kind != nil && st.kind.fold(s, e)
	case *eventv1.Event_ApprovalRequested, *eventv1.Event_ApprovalResolved:
		return s.foldApproval(st, e)
	default:
		s.foldUsage(st, e)
		return st.kind != nil && (e.GetCall() == nil || s.foldCall(st, e)) && st.kind.fold(s, e)
	}
	return true
}

func (s *State) foldSandbox(b *sandbox, e *eventv1.Event) {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_SandboxCheckpointed:
		b.checkpoint, b.checkpointSeq = payload.SandboxCheckpointed, s.seq
	case *eventv1.Event_SandboxRolledBack:
		s.foldRollback(b)
	case *eventv1.Event_SandboxPlaced:
		s.foldPlacement(b, payload.SandboxPlaced)
	}
}

func (s *State) foldFailure(st *step, failure *eventv1.StepFailed) {
	err := failure.GetError()
	if !failure.GetContinued() {
		st.err = err
		s.dismiss(st, failed)
		return
	}
	st.output.json = jsontext.Object(member("error", jsontext.Object(member("code", jsontext.Of(err.GetCode())), member("message", jsontext.Of(err.GetMessage())))))
	s.dismiss(st, completed)
}

// dropAttempt lets go of all that a step's attempt held.
func (s *State) dropAttempt(st *step, retried bool) {
	if st.kind != nil {
		st.kind.leave(s, retried)
	}
	for _, l := range st.lists {
		delete(s.lists, l.prefix)
	}
	st.kind, st.calls, st.lists = nil, nil, nil
}

// startStep skips a step that is ready, or starts its first attempt.
func (t *transition) startStep(l *list, definition *workflow.Step) {
	path := l.pathOf(definition)
	if output, kept := t.outputs[path]; kept {
		t.emitStarted(path, &eventv1.StepStarted{Kind: definition.Kind, Attempt: 1})
		t.acceptOutput(t.open[path], output)
		return
	}
	switch holds, err := definition.If.Holds(l.variables()); {
	case err != nil:
		t.emitStarted(path, &eventv1.StepStarted{Kind: definition.Kind, Attempt: 1})
		t.giveUp(t.open[path], t.expressionError(fmt.Errorf("if: %w", err)))
	case holds:
		t.startAttempt(&step{definition: definition, path: path, list: l})
	default:
		t.emit(&eventv1.Event{Step: path, Payload: &eventv1.Event_StepSkipped{StepSkipped: &eventv1.StepSkipped{Kind: definition.Kind}}})
	}
}

func (t *transition) startAttempt(s *step) {
	started := &eventv1.StepStarted{Kind: s.definition.Kind, Attempt: s.attempt + 1}
	input, err := newKind(s).prepare(t, s.variables())
	if err == nil && input != "" {
		started.Input = &corev1.Json{Text: input}
	}
	if t.emitStarted(s.path, started); err != nil {
		t.failStep(t.open[s.path], err)
	} else if own := t.open[s.path].sandbox; own != nil && own.baseless {
		t.giveUp(t.open[s.path], errBaseless)
	}
}

func (t *transition) emitStarted(path string, started *eventv1.StepStarted) {
	t.emit(&eventv1.Event{Step: path, Payload: &eventv1.Event_StepStarted{StepStarted: started}})
}

// advanceStep reports whether the step has ended.
func (t *transition) advanceStep(s *step) bool {
	for s.outcome == undecided {
		switch {
		case s.kind == nil && (!t.due(s.retryTime) || t.full()):
			return false
		case s.kind == nil:
			t.startAttempt(s)
		case t.due(s.deadline()):
			err := fault.Workflow(fault.Timeout, "the step did not end within its timeout of %s", s.definition.Timeout)
			t.stopAttempt(s, err)
			t.failStep(s, err)
		default:
			t.retryDueCalls(s)
			if s.kind.advance(t); s.kind != nil {
				return false
			}
		}
	}
	return true
}
