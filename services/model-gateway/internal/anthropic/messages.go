package anthropic

import (
	"encoding/json"
	"strings"
	"unicode"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// nothing stands in where there must be text, because the API refuses text that is blank.
const nothing = "(empty)"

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

	Source any    `json:"source,omitempty"`
	Title  string `json:"title,omitempty"`

	Cache *cacheControl `json:"cache_control,omitempty"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      []byte `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}

func (b *body) setMessages(messages []*modelv1.Message) {
	for _, m := range messages {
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
	// The model continues a last message of its own, which must not end in space.
	if n := len(b.Messages); n > 0 && b.Messages[n-1].Role == "assistant" {
		last := &b.Messages[n-1].Content[len(b.Messages[n-1].Content)-1]
		last.Text = strings.TrimRightFunc(last.Text, unicode.IsSpace)
	}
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
			content = append(content, block{Type: "tool_result", ToolUseID: result.GetCallId(), Content: resultContent(result), IsError: result.GetIsError()})
		case part.GetMedia() != nil:
			content = append(content, mediaBlock(part.GetMedia()))
		}
	}
	return content
}

// resultContent is a string, or blocks if the result has media.
func resultContent(result *modelv1.ToolResult) any {
	var content []block
	switch text := result.GetText(); {
	case len(result.GetMedia()) == 0 && blank(text):
		return nothing
	case len(result.GetMedia()) == 0:
		return text
	case !blank(text):
		content = append(content, block{Type: "text", Text: text})
	}
	for _, media := range result.GetMedia() {
		content = append(content, mediaBlock(media))
	}
	return content
}

func mediaBlock(media *modelv1.Media) block {
	from := source{Type: "url", URL: media.GetUrl()}
	if from.URL == "" {
		from = source{Type: "base64", MediaType: media.GetMimeType(), Data: media.GetData()}
	}
	if strings.HasPrefix(media.GetMimeType(), "image/") {
		return block{Type: "image", Source: from}
	}
	return block{Type: "document", Source: from, Title: media.GetName()}
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
