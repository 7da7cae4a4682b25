package machine

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
)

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
	// A person or a scope said no, a budget is spent, or a call whose outcome is unknown was not to be repeated unasked.
	final := err.GetCode() == string(fault.Rejected) || err.GetCode() == string(fault.Denied) || overBudget(err) || err.GetCode() == string(fault.Interrupted) && retry.If == nil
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
