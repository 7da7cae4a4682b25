// Package chat speaks OpenAI's chat completions to clients. It follows the types and the stream
// reader of the openai Python package.
package chat

import (
	"cmp"
	"encoding/json"
	"slices"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

type request struct {
	dialect.Common
	Messages            []message                `json:"messages"`
	Tools               []tool                   `json:"tools"`
	ToolChoice          dialect.Either[tool]     `json:"tool_choice"`
	ParallelToolCalls   *bool                    `json:"parallel_tool_calls"`
	MaxTokens           *int32                   `json:"max_tokens"`
	MaxCompletionTokens *int32                   `json:"max_completion_tokens"`
	Stop                dialect.Either[[]string] `json:"stop"`
	Seed                *int64                   `json:"seed"`
	ReasoningEffort     string                   `json:"reasoning_effort"`
	ResponseFormat      struct {
		Type       string `json:"type"`
		JSONSchema struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"json_schema"`
	} `json:"response_format"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	N                int32              `json:"n"`
	Logprobs         bool               `json:"logprobs"`
	TopLogprobs      int32              `json:"top_logprobs"`
	LogitBias        map[string]float64 `json:"logit_bias"`
	Modalities       []string           `json:"modalities"`
	Audio            json.RawMessage    `json:"audio"`
	Functions        []json.RawMessage  `json:"functions"`
	WebSearchOptions json.RawMessage    `json:"web_search_options"`
	Moderation       json.RawMessage    `json:"moderation"`
}

type message struct {
	Role             string                 `json:"role"`
	Content          dialect.Either[[]part] `json:"content"`
	Refusal          string                 `json:"refusal"`
	ToolCalls        []toolCall             `json:"tool_calls"`
	ToolCallID       string                 `json:"tool_call_id"`
	ReasoningDetails []reasoningDetail      `json:"reasoning_details"`
}

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Refusal  string `json:"refusal"`
	ImageURL dialect.Either[struct {
		URL string `json:"url"`
	}] `json:"image_url"`
	File dialect.File `json:"file"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"function"`
}

// Read is the dialect's Reader.
func Read(body []byte) (*dialect.Call, error) {
	var r request
	if err := dialect.Decode(body, &r); err != nil {
		return nil, err
	}
	call, err := r.Start("max_tokens", r.MaxTokens)
	if r.MaxCompletionTokens != nil {
		call, err = r.Start("max_completion_tokens", r.MaxCompletionTokens)
	}
	if err := cmp.Or(err, r.unsupported()); err != nil {
		return nil, err
	}
	call.Writer = newWriter(r.Model, r.StreamOptions.IncludeUsage)
	options := call.Prompt.GetOptions()
	options.Seed, options.ParallelToolCalls = r.Seed, r.ParallelToolCalls
	options.Stop = slices.DeleteFunc(append(r.Stop.Value, r.Stop.Text), func(stop string) bool { return stop == "" })

	for i, t := range r.Tools {
		if err := t.addTo(call); err != nil {
			return nil, dialect.InvalidItem("tools", i, err)
		}
	}
	var conversation dialect.Conversation
	for i := range r.Messages {
		if err := r.Messages[i].addTo(&conversation); err != nil {
			return nil, dialect.InvalidItem("messages", i, err)
		}
	}
	call.Prompt.Messages, err = conversation.Messages("messages")
	return call, cmp.Or(err,
		call.ChooseOpenAITool(r.ToolChoice.Text, r.ToolChoice.Value.Type, r.ToolChoice.Value.Function.Name),
		call.SetEffort("reasoning_effort", r.ReasoningEffort),
		call.SetFormat("response_format", r.ResponseFormat.Type, r.ResponseFormat.JSONSchema.Schema),
	)
}

func (r *request) unsupported() error {
	return cmp.Or(
		dialect.Unsupported("n", r.N > 1, "make one request for each answer"),
		dialect.Unsupported("logprobs", r.Logprobs, dialect.LeaveOut),
		dialect.Unsupported("top_logprobs", r.TopLogprobs > 0, dialect.LeaveOut),
		dialect.Unsupported("logit_bias", len(r.LogitBias) > 0, dialect.LeaveOut),
		dialect.Unsupported("audio", dialect.Given(r.Audio), "answers are text"),
		dialect.Unsupported("modalities", slices.ContainsFunc(r.Modalities, func(m string) bool { return m != "text" }), "answers are text"),
		dialect.Unsupported("functions", len(r.Functions) > 0, "use tools"),
		dialect.Unsupported("web_search_options", dialect.Given(r.WebSearchOptions), "offer a tool that the client runs"),
		dialect.Unsupported("moderation", dialect.Given(r.Moderation), dialect.LeaveOut),
	)
}

func (t *tool) addTo(call *dialect.Call) error {
	if t.Type != "function" && t.Type != "" {
		return dialect.UnknownType("a tool", t.Type, "function")
	}
	return call.AddTool(t.Function.Name, t.Function.Description, t.Function.Parameters)
}

func (m *message) addTo(conversation *dialect.Conversation) error {
	parts, err := dialect.Parts(m.Content, (*part).convert)
	switch {
	case err != nil:
		return err
	case m.Role == "tool":
		return conversation.Result(m.ToolCallID, false, parts)
	case m.Role != "assistant":
		return conversation.Say(m.Role, parts...)
	}
	for _, detail := range m.ReasoningDetails {
		conversation.Envelope(detail.Data)
	}
	err = conversation.Say(m.Role, append(parts, dialect.Text(m.Refusal))...)
	for _, call := range m.ToolCalls {
		conversation.Call(call.ID, call.Function.Name, call.Function.Arguments)
	}
	return err
}

func (p *part) convert() (*modelv1.Part, error) {
	switch p.Type {
	case "text", "refusal":
		return dialect.Text(cmp.Or(p.Text, p.Refusal)), nil
	case "image_url":
		return dialect.Linked(cmp.Or(p.ImageURL.Text, p.ImageURL.Value.URL), dialect.AnyImage, "")
	case "file":
		return p.File.Part()
	default:
		return nil, dialect.UnknownType("content", p.Type, "text, image_url or file")
	}
}
