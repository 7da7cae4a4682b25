// Package openai speaks OpenAI's chat completions, as OpenAI and compatible servers do.
//
// It is written from the openai Python SDK 3.76.1 (types/chat/completion_create_params.py,
// chat_completion_content_part_param.py, chat_completion_assistant_message_param.py and
// _base_client.py) and chat_completion_chunk.py in that SDK's repository. For compatible servers it
// draws on the sources of package dialect, vLLM's entrypoints/openai/chat_completion/protocol.py,
// llama.cpp's tools/server/server-common.cpp, the schemas of OpenRouter's AI SDK provider, and
// excerpts of DeepSeek's "Thinking Mode", OpenRouter's "Reasoning Tokens" and Google's "Thought
// signatures" guides.
package openai

import (
	"context"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type adapter struct {
	endpoint *endpoint.Endpoint
	server   dialect.Server
	// configured has the fields that the operator adds to each request.
	configured provider.Keywords
}

// New returns the provider at an endpoint.
func New(at *endpoint.Endpoint) provider.Provider {
	return adapter{at, dialect.ServerAt(at), provider.KeywordsOf(at.Body)}
}

func (a adapter) Capabilities(model string) provider.Capabilities {
	if a.server == dialect.DeepSeek {
		return a.server.Model(model).Capabilities(config.ToolResultMedia, config.JSONSchema)
	}
	return a.server.Model(model).Capabilities(config.ToolResultMedia)
}

func (a adapter) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	model := a.server.Model(request.Model)
	if err := checkLinks(model, request.Prompt); err != nil {
		return nil, err
	}
	body := newBody(model, request.Prompt)
	body.limit = newLimit(model, request.Prompt.GetOptions(), a.configured)
	post := a.server.Request(a.endpoint, dialect.Chat, request.Model)
	post.Body, post.Groups = body, []string{"stream_options", "reasoning", "chat_template_kwargs"}

	decoder := newDecoder(request, live)
	err := a.endpoint.Post(ctx, post, decoder)
	if body.MaxTokens != nil && dialect.Refused(err, "max_completion_tokens") {
		body.MaxTokens, body.MaxCompletionTokens = nil, body.MaxTokens
		decoder = newDecoder(request, live)
		err = a.endpoint.Post(ctx, post, decoder)
	}
	if dialect.Refused(err, "/v1/responses") {
		provider.AsError(err).Message += "; use a provider of kind " + config.KindOpenAIResponses
	}
	if err != nil {
		return nil, err
	}
	return dialect.Unfenced(decoder.completion(), request.Options(), body.ResponseFormat != nil), nil
}
