package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const (
	// defaultMaxTokens is the output limit of a request that sets none, because the API needs one.
	defaultMaxTokens = 8192
	// nothing stands in where there must be text, because the API refuses text that is blank.
	nothing = "(empty)"
)

type body struct {
	Model       string    `json:"model"`
	System      []block   `json:"system,omitempty"`
	Messages    []message `json:"messages"`
	Tools       []tool    `json:"tools,omitempty"`
	MaxTokens   int32     `json:"max_tokens"`
	Temperature *float64  `json:"temperature,omitempty"`
	Stream      bool      `json:"stream"`
}

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// block is a content block of any type.
type block struct {
	Type string `json:"type"`

	Text string `json:"text,omitempty"`

	// Thinking is a pointer because a signed block needs the field even when it is empty.
	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string `json:"tool_use_id,omitempty"`
	Content   any    `json:"content,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

func newBody(request provider.Request) body {
	b := body{Model: request.Model, MaxTokens: defaultMaxTokens, Stream: true}
	if options := request.Prompt.GetOptions(); options != nil {
		b.MaxTokens, b.Temperature = cmp.Or(options.GetMaxOutputTokens(), defaultMaxTokens), options.Temperature
	}
	for _, m := range request.Prompt.GetMessages() {
		switch content := blocks(m); {
		case m.GetRole() == modelv1.Role_ROLE_SYSTEM:
			b.System = append(b.System, content...)
		case m.GetRole() == modelv1.Role_ROLE_ASSISTANT && content == nil:
			// An empty message is refused, and the API joins the user's messages around it.
		case m.GetRole() == modelv1.Role_ROLE_ASSISTANT:
			b.Messages = append(b.Messages, message{"assistant", content})
		case content == nil:
			b.Messages = append(b.Messages, message{"user", []block{{Type: "text", Text: nothing}}})
		default:
			b.Messages = append(b.Messages, message{"user", content})
		}
	}
	for _, t := range request.Prompt.GetTools() {
		b.Tools = append(b.Tools, tool{t.GetName(), t.GetDescription(), provider.Schema(t)})
	}
	return b
}

// blocks leaves out what the API would refuse: blank text, and thinking that is not signed.
func blocks(m *modelv1.Message) []block {
	var content []block
	for _, part := range m.GetParts() {
		switch thinking, call, result := part.GetThinking(), part.GetToolCall(), part.GetToolResult(); {
		case !blank(part.GetText()):
			content = append(content, block{Type: "text", Text: part.GetText()})
		case thinking.GetEncrypted() != "":
			content = append(content, block{Type: "redacted_thinking", Data: thinking.GetEncrypted()})
		case thinking.GetSignature() != "":
			content = append(content, block{Type: "thinking", Thinking: new(thinking.GetText()), Signature: thinking.GetSignature()})
		case call != nil:
			content = append(content, block{Type: "tool_use", ID: call.GetId(), Name: call.GetName(), Input: []byte(call.GetArguments().GetText())})
		case result != nil:
			text := result.GetText()
			if blank(text) {
				text = nothing
			}
			content = append(content, block{Type: "tool_result", ToolUseID: result.GetCallId(), Content: text, IsError: result.GetIsError()})
		}
	}
	return content
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
