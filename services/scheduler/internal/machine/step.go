package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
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
	st := s.open[e.GetStep()]
	if st == nil && (e.GetStepStarted() != nil || e.GetStepSkipped() != nil) {
		st = s.admit(e.GetStep())
	}
	if st == nil {
		return false
	}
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

// stopAttempt ends all that is open inside a step.
func (t *transition) stopAttempt(s *step, err *corev1.Error) {
	for _, l := range slices.Clone(s.lists) {
		t.cancelList(l)
	}
	s.kind.stop(t, err)
	t.recountWishes()
	t.closeOpen(s, err, func(*eventv1.Event) bool { return true })
}

// closeOpen ends some of a step's approvals and calls, which a test picks by their events.
func (t *transition) closeOpen(s *step, err *corev1.Error, which func(*eventv1.Event) bool) {
	t.withdrawApprovals(s, which)
	for _, c := range slices.Clone(s.calls) {
		if which(c.start) {
			t.failCall(c, &eventv1.CallFailed{Outcome: eventv1.Outcome_OUTCOME_CANCELLED, Error: err})
		}
	}
}

func (t *transition) cancelStep(s *step) {
	if s.kind != nil {
		t.stopAttempt(s, errCancelled)
	}
	t.emit(&eventv1.Event{Step: s.path, Payload: &eventv1.Event_StepCancelled{StepCancelled: &eventv1.StepCancelled{
		Duration: t.since(s.startTime), Usage: s.usage.ifAny(),
	}}})
}

func (t *transition) completeStep(s *step, output string) {
	if err := t.checkOutput("the step's output", output, s.definition.OutputSchema); err != nil {
		t.failStep(s, err)
	} else if !t.submit(s, output) {
		t.acceptOutput(s, output)
	}
}

func (t *transition) acceptOutput(s *step, output string) {
	t.emit(&eventv1.Event{Step: s.path, Payload: &eventv1.Event_StepCompleted{StepCompleted: &eventv1.StepCompleted{
		Output: &corev1.Json{Text: output}, Duration: t.since(s.startTime), Usage: s.usage.ifAny(),
	}}})
}

// failStep ends an attempt, in which nothing is open, and with it the step unless that is retried.
func (t *transition) failStep(s *step, err *corev1.Error) {
	err = s.own(err)
	retry := s.definition.Retry
	// A person said no, a budget is spent, or a call whose outcome is unknown was not to be repeated unasked.
	final := err.GetCode() == string(fault.Rejected) || overBudget(err) || err.GetCode() == string(fault.Interrupted) && retry.If == nil
	tries := s.attempt - s.review.attempts
	if tries >= retry.Attempts || int(tries) >= t.limits.Items || final {
		t.giveUp(s, err)
		return
	}
	variables := s.variables()
	variables["error"] = expr.FromJSON(errorJSON(err))
	switch again, ifErr := retry.If.Holds(variables); {
	case ifErr != nil:
		t.giveUp(s, t.expressionError(fmt.Errorf("retry.if, after %q: %w", err.GetMessage(), ifErr)))
	case !again:
		t.giveUp(s, err)
	default:
		pause := retry.Pause(tries, jitter(t.id, s.path, s.attempt))
		t.emit(&eventv1.Event{Step: s.path, Payload: &eventv1.Event_StepRetrying{StepRetrying: &eventv1.StepRetrying{
			Error: err, Attempt: s.attempt, RetryTime: timestamppb.New(t.now.Add(pause)),
		}}})
	}
}

func (t *transition) giveUp(s *step, err *corev1.Error) {
	t.emit(&eventv1.Event{Step: s.path, Payload: &eventv1.Event_StepFailed{StepFailed: &eventv1.StepFailed{
		Error: s.own(err), Duration: t.since(s.startTime), Continued: s.definition.ContinueOnError, Usage: s.usage.ifAny(),
	}}})
}

// own returns an error with the step's path on it, unless it has that of a step inside.
func (s *step) own(err *corev1.Error) *corev1.Error {
	err = proto.CloneOf(err)
	err.Step = cmp.Or(err.GetStep(), s.path)
	return err
}
