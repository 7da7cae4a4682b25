package machine

import (
	"fmt"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/pattern"
)

// The reasons for which an agent stops.
const (
	onText          = "text"
	onMaxTurns      = "max_turns"
	onMaxTokens     = "max_tokens"
	onRefusal       = "refusal"
	onTokens        = "tokens"
	onTool          = "tool"
	onExpression    = "expression"
	onDone          = "done"
	onBlocked       = "blocked"
	onMaxIterations = "max_iterations"
)

// sequel is what follows a turn: another, or the agent's end.
type sequel struct {
	// iteration is set when a round of `iterate` has ended.
	iteration *eventv1.AgentIteration
	// stop is why the agent stops, which it does unless next is set.
	stop string
	next *eventv1.AgentTurn
	// request is a message that opens the next turn.
	request string
}

// goOn starts the turn after one that has ended, or settles the agent.
func (a *agent) goOn(t *transition) (waits bool, err *corev1.Error) {
	sequel, err := a.sequel(t)
	if err != nil || sequel.next != nil && t.holding {
		return err == nil, err
	}
	if sequel.iteration != nil {
		e := a.event()
		e.Payload = &eventv1.Event_AgentIteration{AgentIteration: sequel.iteration}
		t.emit(e)
	}
	if sequel.request != "" {
		a.say(t, textMessage(modelv1.Role_ROLE_USER, sequel.request))
	}
	if sequel.next != nil {
		a.startTurn(t, sequel.next)
	} else {
		a.settle(t, sequel.stop, nil)
	}
	return false, nil
}

func (a *agent) sequel(t *transition) (s sequel, failure *corev1.Error) {
	if s.stop = a.turn.stopReason; s.stop == "" {
		var err error
		if s.stop, err = a.stopReason(); err != nil {
			return s, t.expressionError(fmt.Errorf("stop.when: %w", err))
		}
		s = a.iterated(s.stop)
	}
	switch {
	case s.next != nil:
	case s.stop == "":
		s.next = &eventv1.AgentTurn{}
	case len(a.steering) > 0:
		// What a person has said is heard even past the last turn.
		s.next = &eventv1.AgentTurn{Reason: forSteering}
	default:
		return a.repaired(s)
	}
	return s, nil
}

// stopReason says why the agent stops after its latest turn. It is empty when it goes on.
func (a *agent) stopReason() (string, error) {
	stop := a.definition.Stop
	if a.stoppingCall() != nil {
		return onTool, nil
	}
	if stop.When != nil {
		if holds, err := stop.When.Holds(a.variables(a.turn, a.turn.index)); holds || err != nil {
			return onExpression, err
		}
	}
	switch finish := a.turn.finishReason; {
	case a.turn.exhausted:
		return onMaxTurns, nil
	case len(a.turn.toolCalls) == 0 && finish == modelv1.FinishReason_FINISH_REASON_LENGTH:
		return onMaxTokens, nil
	case len(a.turn.toolCalls) == 0 && finish == modelv1.FinishReason_FINISH_REASON_REFUSAL:
		return onRefusal, nil
	case len(a.turn.toolCalls) == 0 && (a.definition.Iterations == 0 || !a.outOfTokens()):
		return onText, nil
	case a.outOfTokens():
		return onTokens, nil
	case a.round.turns >= a.definition.MaxTurns:
		return onMaxTurns, nil
	default:
		return "", nil
	}
}

func (a *agent) outOfTokens() bool {
	most := a.definition.Stop.Tokens
	return most > 0 && a.usage.InputTokens+a.usage.OutputTokens >= most
}

// stoppingCall returns the latest turn's first call of the tool that `stop` names, if one went well.
func (a *agent) stoppingCall() *toolCall {
	for _, c := range a.turn.toolCalls {
		if name := a.definition.Stop.Tool; name != "" && pattern.Match(name, c.asked.GetName()) && c.succeeded() {
			return c
		}
	}
	return nil
}
