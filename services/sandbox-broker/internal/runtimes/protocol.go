// Package runtimes runs the programs that do an agent's work in its sandbox. Each speaks the runtime
// protocol, by itself or through an adapter.
package runtimes

import (
	"encoding/json"
	"slices"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Task is the first line that a runtime reads.
type Task struct {
	Prompt string `json:"prompt"`
	System string `json:"system"`
	Model  string `json:"model"`
	// Mode is "code" or "analyze".
	Mode     string `json:"mode"`
	MaxTurns int    `json:"max_turns"`
	// Session is that of the runtime's latest `init`, if any. History is what was said before Prompt, for a
	// runtime that no longer has that session.
	Session string    `json:"session"`
	History []Message `json:"history"`
	// Permissions is "ask" if the runtime must ask before each tool call that it can ask about, and otherwise "allow".
	Permissions string            `json:"permissions"`
	MCP         map[string]Server `json:"mcp"`
}

// Message is one of a task's history.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Server is an MCP server, with a Command or a URL.
type Server struct {
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
	URL     string            `json:"url"`
}

// Line is one that a runtime writes.
type Line struct {
	Type string `json:"type"`

	Session      string   `json:"session,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`

	// Text is that of `text` and `thinking`. With Partial it is a piece, which only watchers get.
	Text    string `json:"text,omitempty"`
	Partial bool   `json:"partial,omitempty"`

	// ID ties `tool_use`, `permission` and `tool_result` together.
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	IsError bool            `json:"is_error,omitempty"`

	// StopReason is that of `done`: "max_turns" or none. Message is that of `error`.
	StopReason string `json:"stop_reason,omitempty"`
	Message    string `json:"message,omitempty"`
}

// Verdict is the reply to `permission`.
type Verdict struct {
	Type  string `json:"type"`
	ID    string `json:"id"`
	Allow bool   `json:"allow"`
	// Input is set if a person has changed it.
	Input  json.RawMessage `json:"input,omitempty"`
	Reason string          `json:"reason,omitempty"`
}

func (t Task) analyzes() bool { return t.Mode == "analyze" }

// opening is the prompt, after the history if the program has no session that holds it.
func (t Task) opening() string {
	if t.Session != "" || len(t.History) == 0 {
		return t.Prompt
	}
	return "This was said before, in a conversation between the user and you:\n\n" + jsontext.Of(t.History) + "\n\nThe user now says:\n\n" + t.Prompt
}

// lacks returns the capabilities that the task needs, and that are not among some.
func (t Task) lacks(declared []string) (missing []string) {
	for capability, needed := range map[string]bool{"permissions": t.Permissions == "ask", "mcp": len(t.MCP) > 0} {
		if needed && !slices.Contains(declared, capability) {
			missing = append(missing, capability)
		}
	}
	slices.Sort(missing)
	return missing
}
