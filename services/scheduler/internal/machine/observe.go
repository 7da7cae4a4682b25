package machine

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// runtimeLine is one that a runtime has written, and the broker has checked.
type runtimeLine struct {
	Type         string          `json:"type"`
	Session      string          `json:"session,omitempty"`
	Capabilities []string        `json:"capabilities,omitempty"`
	Text         string          `json:"text,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	Output       json.RawMessage `json:"output,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
}

// hear turns a runtime's line into the events that an agent of the machine's own would have.
func (a *agent) hear(t *transition, c *call, remark *Remark) {
	line := decoded[runtimeLine](remark.GetLine())
	// An id need only tell a call from the others of its process.
	id := a.callID(fmt.Sprintf("tool/%d-%s", c.start.GetCall().GetAttempt(), workflow.DeclaredID(line.ID)))
	if line.Type == "permission" {
		remark.about, remark.ask = id, json.RawMessage(jsontext.Of(line.ID))
	}
	if remark.GetNumber() <= a.outside.heard {
		return
	}
	t.recordCheckpoint(c, remark.GetCheckpoint())
	e := a.event()
	switch line.Type {
	case "init":
		e.Payload = &eventv1.Event_AgentConnected{AgentConnected: &eventv1.AgentConnected{Session: line.Session, Capabilities: line.Capabilities}}
		t.emit(e)
	case "text":
		a.say(t, textMessage(modelv1.Role_ROLE_ASSISTANT, line.Text))
	case "thinking":
		a.say(t, &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Parts: []*modelv1.Part{{Content: &modelv1.Part_Thinking{Thinking: &modelv1.Thinking{Text: line.Text}}}}})
	case "tool_use", "permission":
		a.observeUse(t, id, line)
	case "tool_result":
		a.observeResult(t, id, line)
	case "usage":
		call, model := &eventv1.Call{Id: a.callID(fmt.Sprintf("model/%d-%d", c.start.GetCall().GetAttempt(), remark.GetNumber())), Attempt: 1}, a.model(t.State)
		e.Call, e.Payload = call, &eventv1.Event_ModelStarted{ModelStarted: &eventv1.ModelStarted{Model: model}}
		t.emit(e)
		e = a.event()
		e.Call, e.Payload = call, &eventv1.Event_ModelCompleted{ModelCompleted: &eventv1.ModelCompleted{Model: model, Usage: remark.GetUsage()}}
		t.emit(e)
	}
}

func (a *agent) observeUse(t *transition, id string, line runtimeLine) {
	input, err := jsontext.Compact(string(line.Input))
	if err != nil {
		input = jsontext.Object()
	}
	if a.toolCall(id) == nil {
		e := a.event()
		e.Call, e.Payload = &eventv1.Call{Id: id, Attempt: 1}, &eventv1.Event_ToolStarted{ToolStarted: &eventv1.ToolStarted{Name: line.Name, Arguments: &corev1.Json{Text: input}}}
		t.emit(e)
	}
	if c := a.toolCall(id); line.Type == "permission" && a.needsLeave(c) && c.before == (gate{}) && c.endTime.IsZero() && !a.asking(c) {
		a.askAbout(t, c, &eventv1.ApprovalRequested{
			Kind: aboutTool, Message: fmt.Sprintf("May the agent %s call %s with these arguments?", a.name, c.asked.GetName()), Payload: &corev1.Json{Text: input},
		})
	}
}

func (a *agent) observeResult(t *transition, id string, line runtimeLine) {
	open := a.step.call(id)
	if open == nil {
		return
	}
	t.withdrawApprovals(a.step.step, func(asked *eventv1.Event) bool { return asked.GetCall().GetId() == id })
	c := a.toolCall(id)
	if reason := a.denial(c); reason != "" {
		t.refuseCall(open, eventv1.Outcome_OUTCOME_DENIED, "%s", reason)
		return
	}
	output, err := jsontext.Compact(string(line.Output))
	if err != nil {
		output = jsontext.Null
	}
	completed := &eventv1.ToolCompleted{Name: c.asked.GetName(), Outcome: eventv1.Outcome_OUTCOME_SUCCEEDED, Result: &corev1.Json{Text: output}, Duration: t.since(c.startTime)}
	if line.IsError {
		completed.Outcome = eventv1.Outcome_OUTCOME_TOOL_ERROR
	}
	e := open.event()
	e.Payload = &eventv1.Event_ToolCompleted{ToolCompleted: completed}
	t.emit(e)
}

func (a *agent) needsLeave(c *toolCall) bool {
	allowed, name := a.definition.Runtime.Allowed, c.asked.GetName()
	return matchesAny(a.definition.RequireApproval, name) || allowed != nil && !matchesAny(allowed, name)
}

// denial says why a call may not be made, if a person has ruled so. To change arguments that the runtime cannot is to refuse them.
func (a *agent) denial(c *toolCall) string {
	if c.before.edited && !a.outside.edits {
		return "a person wants it made with these arguments instead: " + c.arguments
	}
	return c.before.reason
}

// permission returns the reply to a runtime that asks whether it may make a call.
func (a *agent) permission(remark *Remark) (string, bool) {
	reply := []jsontext.Member{member("type", `"permission"`), member("id", string(remark.ask))}
	switch c := a.toolCall(remark.about); {
	case c != nil && a.denial(c) != "":
		reply = append(reply, member("allow", "false"), member("reason", jsontext.Of(a.denial(c))))
	case c != nil && (c.before.approved || !a.needsLeave(c)):
		if reply = append(reply, member("allow", "true")); c.before.edited {
			reply = append(reply, member("input", c.arguments))
		}
	case c != nil && a.asking(c):
		return "", false
	default:
		reply = append(reply, member("allow", "false"), member("reason", `"the call has ended"`))
	}
	return jsontext.Object(reply...), true
}

// commandOf returns the `command` of a call of one of the runtime's own tools, unless the call had no leave.
func (a *agent) commandOf(c *toolCall) string {
	if strings.Contains(c.asked.GetName(), ".") || a.needsLeave(c) && !c.before.approved || a.denial(c) != "" {
		return ""
	}
	return decoded[fields](c.arguments).text("command")
}

func (a *agent) commandsRun() []string {
	return append([]string{}, a.outside.commands...)
}

func runtimeLineIn(e *eventv1.Event) string {
	_, id, _ := strings.Cut(path.Base(e.GetCall().GetId()), "-")
	line := runtimeLine{ID: id}
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_AgentConnected:
		line = runtimeLine{Type: "init", Session: payload.AgentConnected.GetSession(), Capabilities: payload.AgentConnected.GetCapabilities()}
	case *eventv1.Event_AgentMessage:
		line = runtimeLine{Type: "text", Text: textOf(payload.AgentMessage.GetMessage())}
		if thinking := payload.AgentMessage.GetMessage().GetParts()[0].GetThinking(); thinking != nil {
			line = runtimeLine{Type: "thinking", Text: thinking.GetText()}
		}
	case *eventv1.Event_ToolStarted:
		line.Type, line.Name, line.Input = "tool_use", payload.ToolStarted.GetName(), json.RawMessage(payload.ToolStarted.GetArguments().GetText())
	case *eventv1.Event_ApprovalRequested:
		line.Type, line.Name, line.Input = "permission", payload.ApprovalRequested.GetTool(), json.RawMessage(payload.ApprovalRequested.GetPayload().GetText())
	case *eventv1.Event_ToolCompleted, *eventv1.Event_ToolFailed:
		line.Type, line.Output = "tool_result", json.RawMessage(e.GetToolCompleted().GetResult().GetText())
		line.IsError = e.GetToolCompleted().GetOutcome() != eventv1.Outcome_OUTCOME_SUCCEEDED
	case *eventv1.Event_ModelCompleted:
		line = runtimeLine{Type: "usage"}
	default:
		return ""
	}
	return jsontext.Of(line)
}
