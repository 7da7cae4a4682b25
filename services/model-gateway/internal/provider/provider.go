// Package provider is the contract between the gateway and its sources of models.
package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

// Provider is one source of models. It is safe for concurrent use.
type Provider interface {
	// Generate asks a model once, and tells live what the model says as it says it. The same
	// request is always sent as the same bytes. The error is ctx's own if ctx has ended, and is
	// otherwise classified by AsError.
	Generate(ctx context.Context, request Request, live Live) (*gatewayv1.Completion, error)
	// Capabilities says what a model can do, as far as its wire format and its name tell.
	Capabilities(model string) Capabilities
}

// Live is told an answer piece by piece. Each piece is valid UTF-8, and none is empty.
type Live interface {
	Text(piece string)
	Thinking(piece string)
	// ToolInput is told more of the arguments of the answer's call with this index.
	ToolInput(index int, piece string)
}

// Request is one question to one model.
type Request struct {
	// Model is the model's name, as the provider knows it.
	Model string
	// Prompt needs nothing that Can lacks.
	Prompt *gatewayv1.Prompt
	// Can is the provider's Capabilities, as the config corrects them.
	Can Capabilities
}

// Options returns the prompt's options, and is never nil.
func (r Request) Options() *gatewayv1.Options {
	return cmp.Or(r.Prompt.GetOptions(), &gatewayv1.Options{})
}

// Turn is how many times the model has already spoken in the conversation.
func (r Request) Turn() int {
	turn := 0
	for _, message := range r.Prompt.GetMessages() {
		if message.GetRole() == modelv1.Role_ROLE_ASSISTANT {
			turn++
		}
	}
	return turn
}

// Text returns all the text of a message.
func Text(message *modelv1.Message) string {
	var text strings.Builder
	for _, part := range message.GetParts() {
		text.WriteString(part.GetText())
	}
	return text.String()
}

// Schema returns the JSON Schema of a tool's arguments. APIs want one even if the tool has none.
func Schema(tool *gatewayv1.Tool) json.RawMessage {
	return json.RawMessage(cmp.Or(tool.GetInputSchema().GetText(), `{"type":"object","properties":{}}`))
}
