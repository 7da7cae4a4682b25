// Package responses speaks OpenAI's Responses API to clients, and stores nothing. It follows the
// types and the stream reader of the openai Python package.
package responses

import (
	"cmp"
	"encoding/json"
	"slices"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

type request struct {
	dialect.Common
	Instructions      string                 `json:"instructions"`
	Input             dialect.Either[[]item] `json:"input"`
	Tools             []tool                 `json:"tools"`
	ToolChoice        dialect.Either[tool]   `json:"tool_choice"`
	ParallelToolCalls *bool                  `json:"parallel_tool_calls"`
	MaxOutputTokens   *int32                 `json:"max_output_tokens"`
	Reasoning         struct {
		Effort string `json:"effort"`
	} `json:"reasoning"`
	Text struct {
		Format struct {
			Type   string          `json:"type"`
			Schema json.RawMessage `json:"schema"`
		} `json:"format"`
	} `json:"text"`

	PreviousResponseID string          `json:"previous_response_id"`
	Conversation       json.RawMessage `json:"conversation"`
	Prompt             json.RawMessage `json:"prompt"`
	Background         bool            `json:"background"`
	TopLogprobs        int32           `json:"top_logprobs"`
	Include            []string        `json:"include"`
	Moderation         json.RawMessage `json:"moderation"`
}

type item struct {
	Type             string                   `json:"type"`
	Role             string                   `json:"role"`
	Content          dialect.Either[[]part]   `json:"content"`
	EncryptedContent string                   `json:"encrypted_content"`
	CallID           string                   `json:"call_id"`
	Namespace        string                   `json:"namespace"`
	Name             string                   `json:"name"`
	Arguments        dialect.Either[struct{}] `json:"arguments"`
	Input            string                   `json:"input"`
	Output           dialect.Either[[]part]   `json:"output"`
	Tools            []tool                   `json:"tools"`
}

type part struct {
	dialect.File
	Type     string `json:"type"`
	Text     string `json:"text"`
	Refusal  string `json:"refusal"`
	ImageURL string `json:"image_url"`
}

// Read is the dialect's Reader.
func Read(body []byte) (*dialect.Call, error) {
	var r request
	if err := dialect.Decode(body, &r); err != nil {
		return nil, err
	}
	call, err := r.Start("max_output_tokens", r.MaxOutputTokens)
	if err := cmp.Or(r.unsupported(), err); err != nil {
		return nil, err
	}
	call.Prompt.Options.ParallelToolCalls = r.ParallelToolCalls
	offered := toolbox{}
	for i := range r.Tools {
		if err := offered.add(call, &r.Tools[i], nil); err != nil {
			return nil, dialect.InvalidItem("tools", i, err)
		}
	}
	call.Writer = newWriter(&r, offered)

	var conversation dialect.Conversation
	if err := cmp.Or(conversation.Say("system", dialect.Text(r.Instructions)), conversation.Say("user", dialect.Text(r.Input.Text))); err != nil {
		return nil, err
	}
	for i := range r.Input.Value {
		if err := r.Input.Value[i].addTo(&conversation, func(t *tool) error { return offered.add(call, t, nil) }); err != nil {
			return nil, dialect.InvalidItem("input", i, err)
		}
	}
	call.Prompt.Messages, err = conversation.Messages("input")
	return call, cmp.Or(err,
		call.ChooseOpenAITool(r.ToolChoice.Text, r.ToolChoice.Value.Type, r.ToolChoice.Value.Name),
		call.SetEffort("reasoning.effort", r.Reasoning.Effort),
		call.SetFormat("text.format", r.Text.Format.Type, r.Text.Format.Schema),
	)
}

func (r *request) unsupported() error {
	const stateless = "nothing is stored here, so send the whole conversation as input"
	return cmp.Or(
		dialect.Unsupported("previous_response_id", r.PreviousResponseID != "", stateless),
		dialect.Unsupported("conversation", dialect.Given(r.Conversation), stateless),
		dialect.Unsupported("prompt", dialect.Given(r.Prompt), "nothing is stored here, so send instructions"),
		dialect.Unsupported("background", r.Background, "wait for the answer, or stream it"),
		dialect.Unsupported("top_logprobs", r.TopLogprobs > 0, dialect.LeaveOut),
		dialect.Unsupported("message.output_text.logprobs", slices.Contains(r.Include, "message.output_text.logprobs"), "leave it out of include"),
		dialect.Unsupported("moderation", dialect.Given(r.Moderation), dialect.LeaveOut),
	)
}

func (it *item) addTo(conversation *dialect.Conversation, offer func(*tool) error) error {
	switch it.Type {
	case "additional_tools":
		for i := range it.Tools {
			if err := offer(&it.Tools[i]); err != nil {
				return err
			}
		}
	case "message", "":
		parts, err := dialect.Parts(it.Content, (*part).convert)
		if err != nil {
			return err
		}
		return conversation.Say(it.Role, parts...)
	case "reasoning":
		conversation.Envelope(it.EncryptedContent)
	case "function_call":
		conversation.Call(it.CallID, flatName(it.Namespace, it.Name), it.Arguments.Text)
	case "custom_tool_call":
		conversation.Call(it.CallID, flatName(it.Namespace, it.Name), freeformArguments(it.Input))
	case "function_call_output", "custom_tool_call_output":
		parts, err := dialect.Parts(it.Output, (*part).convert)
		if err != nil {
			return err
		}
		return conversation.Result(it.CallID, false, parts)
	default:
		return dialect.UnknownType("an item", it.Type, "messages, reasoning, and the calls and outputs of tools, each in full")
	}
	return nil
}

func (p *part) convert() (*modelv1.Part, error) {
	switch p.Type {
	case "input_text", "output_text", "text", "refusal":
		return dialect.Text(cmp.Or(p.Text, p.Refusal)), nil
	case "input_image":
		if p.FileID != "" {
			return nil, dialect.ErrStoredFile
		}
		return dialect.Linked(p.ImageURL, dialect.AnyImage, "")
	case "input_file":
		return p.Part()
	default:
		return nil, dialect.UnknownType("content", p.Type, "input_text, input_image or input_file")
	}
}
