package machine

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
)

// changes is what `prepare` gives. What is missing or null stays as it is.
type changes struct {
	Model    string           `json:"model"`
	System   *string          `json:"system"`
	Tools    *[]string        `json:"tools"`
	Messages *json.RawMessage `json:"messages"`
}

// prepare lets the agent's `prepare` set up the latest turn.
func (a *agent) prepare(t *transition) (waits bool, failure *corev1.Error) {
	prepare := a.definition.Prepare
	if prepare == nil || a.turn.prepared != nil {
		return false, nil
	}
	view := turnView{a, a.previous, a.turn.index}
	if prepare.Tool == nil {
		value, err := prepare.Changes.JSON(a.variables(a.previous, a.turn.index))
		if err == nil {
			err = a.change(t, value)
		}
		if err != nil {
			return false, t.expressionError(fmt.Errorf("prepare: %w", err))
		}
		return false, nil
	}
	done := a.errand(t, a.callID(forPrepare), forPrepare, prepare.Tool, view.json)
	if done == nil || done.err != nil {
		return done == nil, done.blame("prepare")
	}
	if err := a.change(t, done.result); err != nil {
		return false, fault.Workflow(fault.ToolFailed, "prepare: the result of %s: %v", prepare.Tool.Name, err)
	}
	return false, nil
}

func (a *agent) change(t *transition, value string) error {
	wanted, err := decodeExactly[changes](value)
	if err != nil {
		return fmt.Errorf("expected some of {model, system, tools, messages}: %w", err)
	}
	if wanted.Messages != nil {
		written, err := readMessages(string(*wanted.Messages))
		if err != nil {
			return fmt.Errorf("messages: %w", err)
		}
		a.rewrite(t, written)
	}
	prepared, e := &eventv1.AgentPrepared{Model: wanted.Model, System: wanted.System}, a.event()
	if wanted.Tools != nil {
		prepared.Narrowed, prepared.Tools = true, *wanted.Tools
	}
	e.Payload = &eventv1.Event_AgentPrepared{AgentPrepared: prepared}
	t.emit(e)
	return nil
}

// rewrite makes some messages the conversation. Those that it has already are not stored again, and
// each brings its tool calls and their results along.
func (a *agent) rewrite(t *transition, written []writtenMessage) {
	var passages passages
	passages.keep(0, len(a.messages)-len(withoutSystem(a.messages)))
	for _, message := range written {
		if i := message.Index; i != nil && *i >= 0 && *i < len(a.messages) && a.messages[*i].GetRole() == roles[message.Role] && textOf(a.messages[*i]) == message.Content {
			passages.keep(*i, a.exchangeEnd(*i))
		} else {
			passages = append(passages, &eventv1.Passage{Message: message.proto()})
		}
	}
	onlyAdds := int(passages[0].GetCount()) == len(a.messages) && !slices.ContainsFunc(passages[1:], func(p *eventv1.Passage) bool { return p.GetMessage() == nil })
	if !onlyAdds {
		a.emitCompacted(t, &eventv1.AgentCompacted{Strategy: forPrepare, Passages: passages})
		return
	}
	for _, passage := range passages[1:] {
		a.say(t, passage.GetMessage())
	}
}

// variables returns those of the step, and `turn`.
func (a *agent) variables(latest *turn, index int32) expr.Variables {
	variables := a.step.variables()
	variables["turn"] = expr.Object(turnView{a, latest, index})
	return variables
}

// turnView is the variable `turn`. Its text and tool calls are those of the latest turn that has
// ended, which is nil before the first.
type turnView struct {
	agent  *agent
	latest *turn
	index  int32
}

// writtenCall is a tool call as workflows read it.
type writtenCall struct {
	Name    string          `json:"name"`
	Args    json.RawMessage `json:"args"`
	Outcome string          `json:"outcome,omitempty"`
	Result  json.RawMessage `json:"result"`
	Error   string          `json:"error,omitempty"`
	Agent   string          `json:"agent,omitempty"`
}

// Keys implements expr.Members.
func (turnView) Keys() []string {
	return []string{"index", "agent", "text", "tool_calls", "usage", "messages"}
}

// Find implements expr.Members.
func (v turnView) Find(key string) (expr.Value, bool) {
	if !slices.Contains(v.Keys(), key) {
		return nil, false
	}
	return expr.FromJSON(v.member(key)), true
}

func (v turnView) json() string {
	var members []jsontext.Member
	for _, key := range v.Keys() {
		members = append(members, member(key, v.member(key)))
	}
	return jsontext.Object(members...)
}

func (v turnView) member(key string) string {
	latest := v.latest
	if latest == nil {
		latest = &turn{}
	}
	switch key {
	case "index":
		return jsontext.Of(v.index)
	case "agent":
		return jsontext.Of(v.agent.name)
	case "text":
		return jsontext.Of(latest.text)
	case "usage":
		return jsontext.Of(v.agent.usage)
	case "messages":
		return jsontext.Of(writtenOf(v.agent.messages))
	}
	calls := []writtenCall{}
	for _, c := range latest.toolCalls {
		calls = append(calls, c.written())
	}
	return jsontext.Of(calls)
}

// writtenOf returns a conversation without its system prompt, and with each result beside its call.
func writtenOf(messages []*modelv1.Message) []writtenMessage {
	written := []writtenMessage{}
	for i, message := range messages {
		role := "user"
		switch message.GetRole() {
		case modelv1.Role_ROLE_SYSTEM, modelv1.Role_ROLE_TOOL:
			continue
		case modelv1.Role_ROLE_ASSISTANT:
			role = "assistant"
		}
		next := writtenMessage{Index: &i, Role: role, Content: textOf(message)}
		for _, part := range message.GetParts() {
			if asked := part.GetToolCall(); asked != nil && i+1 < len(messages) {
				told := messages[i+1].GetParts()[len(next.ToolCalls)].GetToolResult().GetText()
				next.ToolCalls = append(next.ToolCalls, writtenCall{
					Name: asked.GetName(), Args: json.RawMessage(asked.GetArguments().GetText()), Result: json.RawMessage(jsontext.Of(told)),
				})
			}
		}
		written = append(written, next)
	}
	return written
}
