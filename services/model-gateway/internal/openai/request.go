package openai

import (
	"encoding/json"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type body struct {
	Model               string        `json:"model"`
	Messages            []message     `json:"messages"`
	Tools               []tool        `json:"tools,omitempty"`
	MaxTokens           *int32        `json:"max_tokens,omitempty"`
	MaxCompletionTokens *int32        `json:"max_completion_tokens,omitempty"`
	Temperature         *float64      `json:"temperature,omitempty"`
	Stream              bool          `json:"stream"`
	StreamOptions       streamOptions `json:"stream_options"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type message struct {
	Role string `json:"role"`
	// Content is null in a message that has only calls.
	Content *string `json:"content"`
	reasoning
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function functionCall `json:"function"`
}

type functionCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

func newBody(request provider.Request) body {
	b := body{Model: request.Model, Stream: true, StreamOptions: streamOptions{IncludeUsage: true}}
	if options := request.Prompt.GetOptions(); options != nil {
		b.MaxTokens, b.Temperature = options.MaxOutputTokens, options.Temperature
	}
	for _, m := range request.Prompt.GetMessages() {
		b.Messages = append(b.Messages, messages(m)...)
	}
	for _, t := range request.Prompt.GetTools() {
		b.Tools = append(b.Tools, tool{"function", function{t.GetName(), t.GetDescription(), provider.Schema(t)}})
	}
	return b
}

// messages returns what stands for a message on the wire, where each tool result is one of its own.
func messages(m *modelv1.Message) []message {
	switch m.GetRole() {
	case modelv1.Role_ROLE_SYSTEM:
		return []message{{Role: "system", Content: new(provider.Text(m))}}
	case modelv1.Role_ROLE_ASSISTANT:
		if said := assistant(m); said.Content != nil || said.ToolCalls != nil {
			return []message{said}
		}
		return nil
	case modelv1.Role_ROLE_TOOL:
		var results []message
		for _, part := range m.GetParts() {
			if result := part.GetToolResult(); result != nil {
				results = append(results, message{Role: "tool", Content: new(result.GetText()), ToolCallID: result.GetCallId()})
			}
		}
		return results
	default:
		return []message{{Role: "user", Content: new(provider.Text(m))}}
	}
}

func assistant(m *modelv1.Message) message {
	said := message{Role: "assistant"}
	if text := provider.Text(m); text != "" {
		said.Content = &text
	}
	for _, part := range m.GetParts() {
		switch thinking, call := part.GetThinking(), part.GetToolCall(); {
		case thinking != nil:
			said.reasoning = reasoningOf(thinking)
		case call != nil:
			said.ToolCalls = append(said.ToolCalls, toolCall{call.GetId(), "function", functionCall{call.GetName(), call.GetArguments().GetText()}})
		}
	}
	return said
}
