// Package responses speaks OpenAI's Responses API. It keeps nothing on the server: each request
// has the whole conversation, with the model's reasoning in the encrypted form that it came in.
//
// It is written from types/responses in the openai Python SDK 3.76.1 (response_create_params.py,
// response_input_param.py and the items that it lists, function_tool_param.py, response.py,
// response_error.py and the delta events), and from the sources of package dialect.
package responses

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
}

// New returns the provider at an endpoint.
func New(at *endpoint.Endpoint) provider.Provider {
	return adapter{at, dialect.ServerAt(at)}
}

func (a adapter) Capabilities(model string) provider.Capabilities {
	if a.server == dialect.LlamaCPP {
		// It takes text.format and does nothing with it.
		return a.server.Model(model).Capabilities(config.Stop, config.JSONOutput, config.JSONSchema)
	}
	return a.server.Model(model).Capabilities(config.Stop)
}

func (a adapter) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	body := newBody(a.server.Model(request.Model), request.Prompt)
	post := a.server.Request(a.endpoint, dialect.Responses, request.Model)
	post.Body, post.Groups = body, []string{"reasoning", "text"}
	for {
		decoder := newDecoder(live)
		err := a.endpoint.Post(ctx, post, decoder)
		// Neither of these was the caller's wish, and neither a model's name nor a key tells whether it can be had.
		switch {
		case err == nil:
			return dialect.Unfenced(decoder.completion(request), request.Options(), body.Text.Format != nil), nil
		case body.Include != nil && dialect.Refused(err, "Encrypted content is not supported"):
			body.Include = nil
		case body.Reasoning.Summary != "" && dialect.Refused(err, "reasoning summaries"):
			body.Reasoning.Summary = ""
		default:
			return nil, err
		}
	}
}
