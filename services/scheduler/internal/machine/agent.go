package machine

import (
	"cmp"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// agent is one agent at work on one task: turns, until something stops it.
type agent struct {
	step       *agentStep
	parent     *agent
	id, name   string
	definition *workflow.Agent

	// spawned is nil until the agent has begun, and settled until it has ended. A review that has it
	// go on clears both.
	spawned *eventv1.AgentSpawned
	settled *eventv1.AgentSettled
	// grant is what it may do, and sandbox its private copy, if that calls for one.
	grant   *corev1.Grant
	sandbox *sandbox
	// messages is the conversation as the model is given it, and tasks those of them that say what
	// the agent is to do.
	messages, tasks []*modelv1.Message
	// files are those that it was given.
	files []*corev1.File
	// steering has what people have sent since the last model call.
	steering []string
	// counted is nil unless the last answer came with a count of its prompt.
	counted *gatewayv1.Counted

	// turn is the latest, and previous the one before. Either may be nil.
	turn, previous *turn
	round          round
	// said is the last text of the model's, and records are those of its ended tool calls.
	said        string
	records     []toolCallRecord
	attachments []*corev1.File
	// saved has the paths of the results that were too large to be shown.
	saved       []string
	delegations int
	// usage includes that of sub-agents.
	usage usage
	// outside is used only by an agent that has a runtime.
	outside outside
}

func (a *agent) fold(s *State, e *eventv1.Event) bool {
	if a.definition.Runtime != nil && a.turn != nil && a.foldRuntime(s, e) {
		return true
	}
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_AgentRecalled:
		return a.step.foldRecalled(s, payload.AgentRecalled)
	case *eventv1.Event_AgentSpawned:
		if a.foldGrant(s, e); payload.AgentSpawned.GetReason() == forFork {
			break
		}
		if a.spawned = payload.AgentSpawned; a.spawned.GetReason() == forCheckpoint {
			a.messages, s.resumed = nil, a.id
		}
		a.files = append(a.files, a.spawned.GetAttachments()...)
		s.addFiles(a.spawned.GetAttachments())
	case *eventv1.Event_AgentSettled:
		if a.settled = payload.AgentSettled; a.parent != nil {
			s.retire(a.sandbox)
			delete(a.step.agents, a.id)
		}
	case *eventv1.Event_AgentSteered:
		a.steering = append(a.steering, payload.AgentSteered.GetText())
		if a.parent == nil && a.step.repeatable {
			a.step.steered = append(a.step.steered, payload.AgentSteered.GetText())
		}
	case *eventv1.Event_AgentMessage:
		a.foldMessage(e.GetSeq(), payload.AgentMessage.GetMessage())
	case *eventv1.Event_AgentTurnStarted:
		a.foldTurnStarted(payload.AgentTurnStarted)
	case *eventv1.Event_AgentIteration:
		a.round.last, a.round.ended = payload.AgentIteration.GetReport().GetText(), payload.AgentIteration.GetIndex()+1
	case *eventv1.Event_AgentMailSent, *eventv1.Event_AgentMailRead:
		s.foldMail(a, e)
	default:
		return a.turn != nil && a.foldTurn(s, e)
	}
	return true
}

func (a *agent) foldMessage(seq int64, message *modelv1.Message) {
	switch {
	case message.GetRole() == modelv1.Role_ROLE_SYSTEM:
		a.messages = slices.Concat([]*modelv1.Message{message}, a.messages)
		return
	case seq == a.spawned.GetTaskSeq():
		a.pin(message)
	case a.turn != nil && a.turn.answerSeq == seq:
		a.foldAnswer(message)
	}
	a.messages = append(a.messages, message)
}

// event returns an event about the agent, for the caller to give a payload.
func (a *agent) event() *eventv1.Event {
	return &eventv1.Event{Step: a.step.path, Agent: a.id}
}

func (a *agent) say(t *transition, message *modelv1.Message) {
	e := a.event()
	e.Payload = &eventv1.Event_AgentMessage{AgentMessage: &eventv1.AgentMessage{Message: message}}
	t.emit(e)
}

// advance reports whether the agent has settled.
func (a *agent) advance(t *transition) bool {
	for a.settled == nil {
		proceed := a.advanceTurn
		if a.turn.ended {
			proceed = a.goOn
		}
		if waits, err := proceed(t); err != nil {
			a.halt(t, err)
		} else if waits {
			return false
		}
	}
	return true
}

// halt ends all that the agent has open, and the agent with it.
func (a *agent) halt(t *transition, err *corev1.Error) {
	if a.settled != nil {
		return
	}
	if !a.turn.ended {
		a.closeOpen(t, err, func(*call) bool { return false })
		a.endTurn(t, true)
		t.recountWishes()
	}
	// The code would not tell this from the failure of a tool whose child run someone cancelled.
	if err == errCancelled {
		a.settle(t, "cancelled", nil)
	} else {
		a.settle(t, "error", a.step.own(err))
	}
}

// closeOpen ends the latest turn's sub-agents, approvals and calls, but for the calls that are spared.
func (a *agent) closeOpen(t *transition, err *corev1.Error, spared func(*call) bool) {
	for _, c := range a.turn.toolCalls {
		if c.delegate != nil {
			c.delegate.halt(t, errCancelled)
		}
	}
	t.closeOpen(a.step.step, err, func(e *eventv1.Event) bool {
		c := a.step.call(e.GetCall().GetId())
		return e.GetAgent() == a.id && (c == nil || !spared(c))
	})
}

func (a *agent) settle(t *transition, reason string, err *corev1.Error) {
	e := a.event()
	e.Payload = &eventv1.Event_AgentSettled{AgentSettled: &eventv1.AgentSettled{
		Name: a.name, Parent: a.spawned.GetParent(), StopReason: reason, Turns: a.turns(), Usage: a.usage.proto(), Error: err,
	}}
	t.emit(e)
}

func (a *agent) turns() int32 {
	if a.turn == nil {
		return 0
	}
	return a.turn.index + 1
}

// model is the one for the latest turn. That of the run's request replaces all others.
func (a *agent) model(s *State) string {
	return cmp.Or(s.started.GetModel(), a.turn.prepared.GetModel(), a.definition.Model)
}
