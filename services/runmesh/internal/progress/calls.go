package progress

import (
	"cmp"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func (t *tree) applyCall(event *eventv1.Event) {
	id := event.GetCall().GetId()
	if title := errand(event); title != "" {
		t.startErrand(title, event)
		return
	}
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_ModelStarted:
		t.calls[id] = find(t.turns, event.GetAgent())
		t.calls[id].asked = true
	case *eventv1.Event_SandboxCommandStarted:
		t.calls[id] = find(t.steps, event.GetStep())
		if turn := t.turns[event.GetAgent()]; turn != nil {
			t.calls[id], turn.outside, turn.told = turn, true, 0
		}
	case *eventv1.Event_ToolQueued, *eventv1.Event_ToolStarted:
		t.startTool(event)
	case *eventv1.Event_ToolHooked:
		if words := ruling(payload.ToolHooked); words != "" {
			t.tool(event, payload.ToolHooked.GetName()).note(words)
		}
	case *eventv1.Event_ToolCompleted:
		t.completeTool(event)
	case *eventv1.Event_ModelCompleted:
		t.completeModel(event)
	case *eventv1.Event_SandboxCommandCompleted:
		delete(t.calls, id)
	case *eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_SandboxCommandFailed:
		t.failCall(event)
	}
}

// tool returns a tool call's node, which its gate and its attempts share, and which the first of them
// adds. The call of a `tool` or `workflow` step is the step.
func (t *tree) tool(event *eventv1.Event, name string) *node {
	id := event.GetCall().GetId()
	if event.GetAgent() == "" {
		t.calls[id] = find(t.steps, event.GetStep())
	} else if t.calls[id] == nil {
		t.calls[id] = find(t.turns, event.GetAgent()).add(cmp.Or(terminal.Line(name), "?"), "", event)
		t.calls[id].call, t.calls[id].quiet = id, toldElsewhere(name)
	}
	return t.calls[id]
}

func (t *tree) startErrand(title string, event *eventv1.Event) {
	id, turn := event.GetCall().GetId(), find(t.turns, event.GetAgent())
	if t.calls[id] == nil && !turn.asked {
		t.calls[id] = newNode(title, "", event)
		turn.preludes = append(turn.preludes, t.calls[id])
	}
	call := t.tool(event, title)
	call.call, call.quiet, call.wait = id, true, queued(event)
}

func (t *tree) startTool(event *eventv1.Event) {
	tool := cmp.Or(event.GetToolQueued(), event.GetToolStarted())
	call := t.tool(event, tool.GetName())
	call.detail, call.code = toolInput(tool)
	if call.isStep {
		call.detail = terminal.Line(tool.GetName()) + " " + call.detail
	}
	call.wait = queued(event)
	find(t.turns, event.GetAgent()).activity = ""
}

func (t *tree) completeTool(event *eventv1.Event) {
	tool := event.GetToolCompleted()
	call, result := t.tool(event, tool.GetName()), toolResult(tool)
	trouble := toolTrouble(tool, result)
	if !call.quiet || trouble != "" {
		call.output.settle(result)
	}
	switch at := event.GetTime().AsTime(); {
	case event.GetAgent() == "":
		delete(t.calls, event.GetCall().GetId())
	case trouble != "":
		call.trouble = trouble
		call.finish(failed, at)
	default:
		call.finish(succeeded, at)
	}
}

func (t *tree) completeModel(event *eventv1.Event) {
	id := event.GetCall().GetId()
	call := find(t.calls, id)
	for _, fallback := range fallbacks(event.GetModelCompleted()) {
		call.setbacks = lastFew(call.setbacks, fallback)
	}
	if delete(t.calls, id); call.quiet {
		call.finish(succeeded, event.GetTime().AsTime())
	}
}

func (t *tree) failCall(event *eventv1.Event) {
	id, failure := event.GetCall().GetId(), callFailure(event)
	call := find(t.calls, id)
	if tool := event.GetToolFailed(); tool != nil {
		call = t.tool(event, tool.GetName())
	}
	if failure.GetRetryTime() != nil || failure.GetAsking() {
		call.forget()
		call.setbacks = lastFew(call.setbacks, setback(event))
		return
	}
	// Only an agent goes on after a tool's or an errand's last attempt. Any other failure is its step's to tell.
	goesOn := call.call != ""
	if !goesOn {
		delete(t.calls, id)
	}
	switch at := event.GetTime().AsTime(); {
	case call.isStep:
	case failure.GetOutcome() == eventv1.Outcome_OUTCOME_CANCELLED:
		call.finish(cancelled, at)
	case goesOn:
		call.blame(setback(event))
		fallthrough
	default:
		call.finish(failed, at)
	}
}
