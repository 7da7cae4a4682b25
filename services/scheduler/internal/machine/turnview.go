package machine

import (
	"encoding/json"
	"slices"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
)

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
