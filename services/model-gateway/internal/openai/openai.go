// Package openai speaks OpenAI's chat completions, as OpenAI and compatible servers do.
//
// It is written from the openai Python SDK 3.76.1 (types/chat/completion_create_params.py,
// types/chat/chat_completion_assistant_message_param.py, types/completion_usage.py and
// _base_client.py) and chat_completion_chunk.py in that SDK's repository. For compatible servers it
// draws on excerpts of DeepSeek's "Thinking Mode" guide (reasoning_content), of OpenRouter's
// "Reasoning Tokens" guide and its AI SDK provider's schemas (reasoning, reasoning_details), and of
// Ollama's tracker (max_tokens).
package openai

import (
	"context"
	"net/http"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type adapter struct {
	endpoint *endpoint.Endpoint
}

// New returns the provider at an endpoint.
func New(at *endpoint.Endpoint) provider.Provider {
	return adapter{at}
}

// Generate chooses between the output limit's two names. OpenAI's reasoning models refuse
// max_tokens, while some compatible servers ignore max_completion_tokens and generate without
// limit. So any server but OpenAI's gets the older name, unless it asks for the newer.
func (a adapter) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	body := newBody(request)
	if body.MaxTokens == nil {
		return a.post(ctx, body, newDecoder(request, live))
	}
	if !strings.HasSuffix("."+a.endpoint.Base.Hostname(), ".api.openai.com") {
		decoder := newDecoder(request, live)
		completion, err := a.post(ctx, body, decoder)
		if err == nil || decoder.started || !asksForNewerLimit(provider.AsError(err)) {
			return completion, err
		}
	}
	body.MaxTokens, body.MaxCompletionTokens = nil, body.MaxTokens
	return a.post(ctx, body, newDecoder(request, live))
}

func asksForNewerLimit(failure *provider.Error) bool {
	return failure.Class == provider.BadRequest && strings.Contains(failure.Message, "max_completion_tokens")
}

func (a adapter) post(ctx context.Context, body body, decoder *decoder) (*gatewayv1.Completion, error) {
	header := http.Header{}
	if a.endpoint.Key != "" {
		header.Set("Authorization", "Bearer "+a.endpoint.Key)
	}
	if err := a.endpoint.Post(ctx, endpoint.Request{Path: "chat/completions", Header: header, Body: body}, decoder); err != nil {
		return nil, err
	}
	return decoder.completion(), nil
}

func (adapter) Capabilities(string) provider.Capabilities {
	return provider.Capabilities{"tools": true}
}
