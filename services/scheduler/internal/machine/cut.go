package machine

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// A fork has the first events of its source. A cut is how many.

// lastIndex returns the place of the last event that passes a test, or -1.
func lastIndex(history []*eventv1.Event, test func(*eventv1.Event) bool) int {
	for i, e := range slices.Backward(history) {
		if test(e) {
			return i
		}
	}
	return -1
}

// cut takes a test of whether the new run would begin a step as the event at some place says.
func (f *Fork) cut(history []*eventv1.Event, beginsAlike func(start int) bool) (int, error) {
	if f.Retry {
		cut, _ := failureCut(history)
		return cut, nil
	}
	path, _, _ := strings.Cut(f.Step, "/")
	// A step inside one that was retried has run more than once, and the last time counts.
	start := lastIndex(history, func(e *eventv1.Event) bool {
		return e.GetStep() == path && (e.GetStepStarted().GetAttempt() == 1 || e.GetStepSkipped() != nil)
	})
	if start < 0 {
		return 0, neverRan(history, path)
	}
	if err := f.fits(cmp.Or(history[start].GetStepStarted().GetKind(), history[start].GetStepSkipped().GetKind()), path); err != nil {
		return 0, err
	}
	own := func(test func(*eventv1.Event) bool) int {
		return lastIndex(history[start:], func(e *eventv1.Event) bool { return e.GetStep() == path && test(e) })
	}
	switch {
	case f.Turn != nil:
		return TurnCut(history, f.Step, f.Turn)
	case f.Output != "":
		if end := own(func(e *eventv1.Event) bool {
			return e.GetStepCompleted() != nil || e.GetStepFailed() != nil || e.GetStepSkipped() != nil
		}); end >= 0 {
			return start + end, nil
		}
		return 0, refuse(TooLate, "the step %s has no output to replace: it was cancelled, or has not ended", path)
	case f.KeepConversation:
		if end := own(func(e *eventv1.Event) bool { return e.GetAgent() == path }); end >= 0 && history[start+end].GetAgentSettled() != nil &&
			history[start+end].GetAgentSettled().GetStopReason() != "cancelled" {
			return start + end + 1, nil
		}
		return 0, refuse(TooLate, "the agent of the step %s did not come to an end; fork at one of its turns", path)
	}
	// The stored conversation has moved on, so the agent begins with what it was given then, unless its key is now another.
	if recalled := slices.IndexFunc(history[start:], func(e *eventv1.Event) bool { return e.GetStep() == path && e.GetAgentRecalled() != nil }); recalled >= 0 && beginsAlike(start) {
		return start + recalled + 1, nil
	}
	return cutBefore(history[:start], path), nil
}

// cutBefore takes all that came before a step's start. A program asks for its step anew, since it may now give that other values.
func cutBefore(earlier []*eventv1.Event, path string) int {
	if declared := lastIndex(earlier, func(e *eventv1.Event) bool { return e.GetStep() == path && e.GetStepDeclared() != nil }); declared >= 0 {
		return declared
	}
	return len(earlier)
}

// wouldBegin reports whether a run of this definition, with some first event, would begin a step as an event of a history says.
func (s *State) wouldBegin(started *eventv1.RunStarted, history []*eventv1.Event, start int) bool {
	trial, first := New(s.definition, s.limits), proto.CloneOf(history[0])
	first.Payload = &eventv1.Event_RunStarted{RunStarted: started}
	for _, e := range slices.Concat([]*eventv1.Event{first}, history[1:start+1]) {
		if trial.Fold(e) != nil {
			return false
		}
	}
	st := trial.open[history[start].GetStep()]
	holds, _ := st.definition.If.Holds(st.list.variables())
	return holds && trial.beginsAlike(st, history[start])
}

func neverRan(history []*eventv1.Event, path string) error {
	var paths []string
	for _, e := range history {
		if e.GetStepStarted().GetAttempt() == 1 && len(paths) < 1000 {
			paths = append(paths, e.GetStep())
		}
	}
	if len(paths) == 0 {
		return refuse(TooLate, "the step %.200q never ran, and nor did any other", path)
	}
	return refuse(TooLate, "the step %.200q never ran; %s", path, yamldoc.Hint(path, paths))
}

// fits refuses what cannot be asked of a kind of step, or not together.
func (f *Fork) fits(kind, path string) error {
	forAgent := f.Turn != nil || f.Prompt != nil || f.System != nil || f.Feedback != "" || f.KeepConversation
	switch {
	case forAgent && kind != "agent":
		return refuse(Invalid, "a turn, a prompt and feedback are for an agent, and %s is a `%s` step", path, kind)
	case f.Step != path && f.Turn == nil:
		return refuse(Invalid, "a sub-agent is forked at a turn; give one, or name its step, %s", path)
	case f.Output != "" && forAgent:
		return refuse(Invalid, "a step whose output is replaced does not run; give it no turn, prompt or feedback")
	case f.Turn != nil && f.KeepConversation:
		return refuse(Invalid, "a fork at a turn keeps the conversation up to that turn; leave out keep_conversation")
	case f.Prompt != nil && (f.Turn != nil || f.KeepConversation):
		return refuse(Invalid, "the agent has had its prompt by then; give feedback instead, or fork at its step")
	case f.KeepConversation && strings.TrimSpace(f.Feedback) == "":
		return refuse(Invalid, "an agent that goes on in its conversation needs feedback to answer")
	}
	return nil
}

// TurnCut returns how many events a run had when an agent had just begun a turn. Nil is its latest.
func TurnCut(history []*eventv1.Event, agent string, turn *int32) (int, error) {
	begun := func(e *eventv1.Event) bool { return e.GetAgent() == agent && e.GetAgentTurnStarted() != nil }
	latest := lastIndex(history, begun)
	if latest < 0 {
		return 0, refuse(TooLate, "no agent with the id %.200q took a turn; list the run's agents for their ids", agent)
	} else if turn == nil {
		return latest + 1, nil
	}
	if i := lastIndex(history, func(e *eventv1.Event) bool { return begun(e) && e.GetAgentTurnStarted().GetIndex() == *turn }); i >= 0 {
		return i + 1, nil
	}
	return 0, refuse(TooLate, "the agent %s never took a turn %d; its last was %d", agent, *turn, history[latest].GetAgentTurnStarted().GetIndex())
}

// failureCut is before the events by which an ended run came to fail or to be cancelled. It also returns
// the step that failed, if one did.
func failureCut(history []*eventv1.Event) (cut int, path string) {
	decided := slices.IndexFunc(history, func(e *eventv1.Event) bool {
		return e.GetRunEnding().GetError() != nil || e.GetRunEnding().GetCancellation() != nil
	})
	if decided < 0 {
		decided = len(history) - 1
	}
	path = cmp.Or(history[decided].GetRunEnding().GetError(), history[decided].GetRunFailed().GetError()).GetStep()
	// A program may have gone on long after the step whose error it threw.
	if program := lastIndex(history[:decided], func(e *eventv1.Event) bool {
		return e.GetStepStarted().GetKind() == "code" && within(path, e.GetStep())
	}); program >= 0 {
		path = history[program].GetStep()
	}
	if cut = lastIndex(history[:decided], func(e *eventv1.Event) bool { return e.GetStep() == path && e.GetStepFailed() != nil }); cut < 0 {
		return decided, ""
	}
	// Only the commit of the failure is undone, since other steps' calls may have followed any earlier one.
	at := history[cut].GetTime().AsTime()
	for i := cut - 1; history[i].GetTime().AsTime().Equal(at) && history[i].GetRunForked() == nil && i > 0; i-- {
		switch e := history[i]; {
		case e.GetStep() == path && e.GetStepStarted() != nil:
			return i, path
		case e.GetStep() == path && leadsToFailure(e), within(e.GetStep(), path) && stops(e):
			cut = i
		case within(e.GetStep(), path):
			return cut, path
		}
	}
	return cut, path
}

// within reports whether a step is another, or inside it.
func within(path, outer string) bool {
	rest, inside := strings.CutPrefix(path, outer)
	return inside && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// leadsToFailure reports whether an event can be part of how a step's last call or question ended badly.
func leadsToFailure(e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_ToolCompleted, *eventv1.Event_SandboxCheckpointed:
		return e.GetAgent() == ""
	case *eventv1.Event_ToolStarted, *eventv1.Event_ToolQueued:
		// A call that was refused as it started. Left without its refusal, it would be made.
		return e.GetAgent() != ""
	case *eventv1.Event_AgentMessage:
		return payload.AgentMessage.GetMessage().GetRole() == modelv1.Role_ROLE_ASSISTANT
	case *eventv1.Event_ModelCompleted, *eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_AgentSettled, *eventv1.Event_AgentTurnEnded,
		*eventv1.Event_SandboxCommandCompleted, *eventv1.Event_SandboxCommandFailed, *eventv1.Event_SandboxRolledBack, *eventv1.Event_SandboxRefused,
		*eventv1.Event_ApprovalResolved:
		return true
	default:
		return false
	}
}

// stops reports whether an event ends something from outside.
func stops(e *eventv1.Event) bool {
	return e.GetStepCancelled() != nil || e.GetAgentTurnEnded().GetCutShort() || e.GetAgentSettled().GetStopReason() == "cancelled" ||
		e.GetApprovalResolved().GetDecision() == eventv1.Decision_DECISION_WITHDRAWN ||
		lastFailureOf(e).GetOutcome() == eventv1.Outcome_OUTCOME_CANCELLED
}
