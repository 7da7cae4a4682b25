package progress

import (
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func (t *tree) applyAgent(event *eventv1.Event) {
	id := event.GetAgent()
	agent, turn := t.agent(event), find(t.turns, id)
	// An answer takes the place of what was streamed, which may have stopped short.
	if text, ok := t.narrator.follow(event); ok {
		turn.forget()
		turn.text.WriteString(text)
	}
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_AgentMessage:
		if text := passage(event); text != "" {
			said := turn.add("", "", event)
			said.text.WriteString(text)
			said.state, turn.told, turn.activity = succeeded, turn.told+len(text), ""
		}
	case *eventv1.Event_AgentSpawned:
		if spawned := payload.AgentSpawned; spawned.GetParent() != "" {
			agent = find(t.calls, spawned.GetCallId())
			t.agents[id] = agent
		}
		agent.detail, agent.trouble = terminal.Line(payload.AgentSpawned.GetName()+" on "+payload.AgentSpawned.GetModel()), ""
	case *eventv1.Event_AgentTurnStarted:
		title, reason, request := t.narrator.turn(event)
		t.turns[id] = agent.add(title, reason, event)
		t.turns[id].note(request)
	case *eventv1.Event_AgentPrepared, *eventv1.Event_AgentCompacted:
		turn.note(remark(event))
	case *eventv1.Event_AgentMailSent, *eventv1.Event_AgentMailRead:
		turn.remark(remark(event), event)
	case *eventv1.Event_AgentTurnEnded:
		t.endTurn(turn, event)
	case *eventv1.Event_AgentSettled:
		agent.trouble = earlyStop(payload.AgentSettled)
		delete(t.turns, id)
		delete(t.agents, id)
	default:
		agent.remark(remark(event), event)
	}
}

// agent returns the node that has the turns of an event's agent.
func (t *tree) agent(event *eventv1.Event) *node {
	if parentOf(event.GetAgent()) != "" {
		return find(t.agents, event.GetAgent())
	}
	return find(t.steps, event.GetStep())
}

// remark adds a child that has no title, and so keeps its place among turns or calls.
func (n *node) remark(text string, event *eventv1.Event) {
	if text != "" {
		n.add("", text, event).state = succeeded
	}
}

// endTurn lets go of a turn's calls only now, since hooks and people rule on those that have ended.
func (t *tree) endTurn(turn *node, event *eventv1.Event) {
	for _, call := range turn.children {
		delete(t.calls, call.call)
	}
	for _, call := range turn.preludes {
		delete(t.calls, call.call)
	}
	switch at := event.GetTime().AsTime(); {
	case turn.state != running:
	case event.GetAgentTurnEnded().GetCutShort():
		turn.finish(cancelled, at)
	default:
		turn.finish(succeeded, at)
	}
}

// applyApproval shows an approval on the tool call that it is about, or else on its step.
func (t *tree) applyApproval(event *eventv1.Event) {
	subject := find(t.steps, event.GetStep())
	if call := t.calls[event.GetCall().GetId()]; call != nil {
		subject = call
	}
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_ApprovalRequested:
		if requested := payload.ApprovalRequested; requested.GetKind() == "tool" {
			subject = t.tool(event, requested.GetTool())
			subject.detail, subject.code = toolInput(&eventv1.ToolStarted{Name: requested.GetTool(), Arguments: requested.GetPayload()})
		}
		subject.wait = awaiting(payload.ApprovalRequested)
	case *eventv1.Event_ApprovalResolved:
		// A revision belongs between the turns that it parts. A rejection is told as the step's error.
		if subject.wait = ""; subject.kind == "agent" && payload.ApprovalResolved.GetDecision() != eventv1.Decision_DECISION_REJECTED {
			subject.remark(Decision(payload.ApprovalResolved), event)
		} else {
			subject.note(Decision(payload.ApprovalResolved))
		}
	}
}
