package openai

import (
	"encoding/json"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type message struct {
	Role string `json:"role"`
	// Content is a string, or parts where there are files. It is null in a message that has only calls.
	Content any `json:"content"`
	reasoning
	ToolCalls  []toolCall      `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	Extra      json.RawMessage `json:"extra_content,omitempty"`
}

type contentPart struct {
	Type  string            `json:"type"`
	Text  string            `json:"text,omitempty"`
	Image map[string]string `json:"image_url,omitempty"`
	File  map[string]string `json:"file,omitempty"`
}

type toolCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function functionCall    `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type functionCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// messages returns what stands for a message on the wire, where each tool result is one of its own.
func messages(model dialect.Model, m *modelv1.Message) []message {
	switch m.GetRole() {
	case modelv1.Role_ROLE_SYSTEM:
		return []message{{Role: "system", Content: provider.Text(m)}}
	case modelv1.Role_ROLE_ASSISTANT:
		if said := assistant(model, m); said.Content != nil || said.ToolCalls != nil {
			return []message{said}
		}
		return nil
	case modelv1.Role_ROLE_TOOL:
		var results []message
		for _, part := range m.GetParts() {
			if result := part.GetToolResult(); result != nil {
				results = append(results, message{Role: "tool", Content: dialect.ResultContent(result, newPart), ToolCallID: result.GetCallId()})
			}
		}
		return results
	default:
		return []message{{Role: "user", Content: dialect.Content(m, newPart)}}
	}
}

func newPart(text string, media *modelv1.Media) contentPart {
	switch {
	case media == nil:
		return contentPart{Type: "text", Text: text}
	case dialect.IsImage(media):
		return contentPart{Type: "image_url", Image: map[string]string{"url": dialect.URL(media)}}
	default:
		return contentPart{Type: "file", File: map[string]string{"filename": dialect.Filename(media), "file_data": dialect.URL(media)}}
	}
}

// checkLinks refuses a PDF's URL where only images are fetched.
func checkLinks(model dialect.Model, prompt *gatewayv1.Prompt) error {
	if model.Server != dialect.OpenAI && model.Server != dialect.Azure {
		return nil
	}
	for _, m := range prompt.GetMessages() {
		for _, part := range m.GetParts() {
			if media := part.GetMedia(); media.GetUrl() != "" && !dialect.IsImage(media) {
				return &provider.Error{
					Class: provider.BadRequest, Unbilled: true,
					Message: `chat completions have the capability "media_urls" only for images; give the PDF's data, or use a provider of kind openai-responses`,
				}
			}
		}
	}
	return nil
}

func assistant(model dialect.Model, m *modelv1.Message) message {
	said := message{Role: "assistant"}
	if text := provider.Text(m); text != "" {
		said.Content = text
	}
	for _, part := range m.GetParts() {
		switch thinking, call := part.GetThinking(), part.GetToolCall(); {
		case thinking != nil:
			said.reasoning = reasoningOf(thinking)
		case call != nil:
			said.ToolCalls = append(said.ToolCalls, toolCall{call.GetId(), "function", functionCall{call.GetName(), call.GetArguments().GetText()}, extraOf(part)})
		case part.GetOpaque() != "":
			said.Extra = extraOf(part)
		}
	}
	// These two refuse a turn that lacks their reasoning, as one by another model does.
	switch {
	case model.Server == dialect.DeepSeek && said.ReasoningContent == nil:
		said.ReasoningContent = new(" ")
	case model.Server == dialect.Google && said.ToolCalls != nil && said.ToolCalls[0].Extra == nil:
		said.ToolCalls[0].Extra = json.RawMessage(unsigned)
	}
	return said
}
