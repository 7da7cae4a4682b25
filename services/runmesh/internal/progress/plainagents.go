package progress

import (
	"cmp"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// plainCall is what the later events of an agent's call do not repeat.
type plainCall struct {
	// name is the tool's, or an errand's words.
	name string
	// quiet keeps the call's output back unless it fails.
	quiet bool
}

// speaker leads an event's lines. A sub-agent's id starts with its step's path.
func speaker(event *eventv1.Event) string {
	return cmp.Or(event.GetAgent(), event.GetStep())
}

func (p *plain) showAgent(event *eventv1.Event) {
	agent := speaker(event)
	if text, ok := p.narrator.follow(event); ok {
		p.quote(agent, ">", text)
	}
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_AgentMessage:
		p.quote(agent, ">", passage(event))
	case *eventv1.Event_AgentSpawned:
		p.say(agent, "agent %s on %s", payload.AgentSpawned.GetName(), payload.AgentSpawned.GetModel())
	case *eventv1.Event_AgentTurnStarted:
		title, reason, request := p.narrator.turn(event)
		p.sayAny(agent, title, reason, request)
	case *eventv1.Event_AgentSettled:
		p.sayAny(agent, earlyStop(payload.AgentSettled))
	case *eventv1.Event_ToolHooked:
		if words := ruling(payload.ToolHooked); words != "" {
			p.sayAny(agent, payload.ToolHooked.GetName(), words)
		}
	case *eventv1.Event_ApprovalRequested:
		if tool := payload.ApprovalRequested.GetTool(); tool != "" {
			p.calls[event.GetCall().GetId()] = plainCall{name: cmp.Or(p.calls[event.GetCall().GetId()].name, tool)}
			p.sayAny(agent, tool, awaiting(payload.ApprovalRequested))
		}
	default:
		p.sayAny(agent, remark(event), conversationWait(event))
	}
}

// sayAny says those facts that are not empty, if there are any.
func (p *plain) sayAny(step string, facts ...string) {
	if words := terminal.Facts(facts...); words != "" {
		p.say(step, "%s", words)
	}
}

func (p *plain) showCall(event *eventv1.Event) {
	step, id := speaker(event), event.GetCall().GetId()
	if words := errand(event); words != "" {
		p.calls[id] = plainCall{name: words, quiet: true}
		p.sayAny(step, words, queued(event))
		return
	}
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_ToolQueued:
		p.say(step, "%s", queued(event))
	case *eventv1.Event_ToolStarted:
		label, code := toolInput(payload.ToolStarted)
		p.say(step, "%s", strings.TrimSpace(payload.ToolStarted.GetName()+" "+label))
		p.quote(step, "$", code)
	case *eventv1.Event_SandboxCommandStarted:
		p.stepCalls[step] = id
		p.command(event)
	case *eventv1.Event_DeltaStdout:
		if !p.calls[id].quiet {
			p.quote(step, "|", p.command(event).stdout.add(payload.DeltaStdout))
		}
	case *eventv1.Event_DeltaStderr:
		p.quote(step, "!", p.command(event).stderr.add(payload.DeltaStderr))
	case *eventv1.Event_DeltaReset:
		delete(p.commands, id)
	case *eventv1.Event_ToolCompleted:
		p.completeTool(event)
	case *eventv1.Event_ModelCompleted:
		for _, fallback := range fallbacks(payload.ModelCompleted) {
			p.say(step, "%s", fallback)
		}
		delete(p.calls, id)
	case *eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_SandboxCommandFailed:
		p.failCall(event)
	}
}

func (p *plain) completeTool(event *eventv1.Event) {
	id, tool := event.GetCall().GetId(), event.GetToolCompleted()
	call, result := p.calls[id], toolResult(tool)
	trouble := toolTrouble(tool, result)
	if trouble == "" && (call.quiet || toldElsewhere(tool.GetName())) {
		result = commandResult{}
	}
	p.command(event)
	p.finish(id, result)
	delete(p.calls, id)
	if !call.quiet {
		p.say(speaker(event), "%s ended in %s", tool.GetName(), terminal.Facts(took(tool.GetDuration()), trouble))
	} else if trouble != "" {
		p.say(speaker(event), "%s: %s", call.name, trouble)
	}
}

func (p *plain) failCall(event *eventv1.Event) {
	id := event.GetCall().GetId()
	call := p.calls[id]
	p.finish(id, commandResult{})
	delete(p.calls, id)
	// Only an agent goes on after a tool's or an errand's last attempt. Any other failure is its step's to tell.
	if name := cmp.Or(call.name, event.GetToolFailed().GetName()); name != "" && event.GetAgent() != "" {
		p.say(speaker(event), "%s: %s", name, setback(event))
	} else if callFailure(event).GetRetryTime() != nil {
		p.say(speaker(event), "%s", setback(event))
	}
}
