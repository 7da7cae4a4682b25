// Package anthropic speaks Anthropic's Messages API.
//
// It is written from the anthropic Python SDK. Release 1.17.0, the last for the API version that we
// send, gave the headers (_client.py) and the shapes (under types/: message_create_params.py, the
// parameters of tools and blocks, usage.py, stop_reason.py and shared/error_type.py). Release 2.25.0
// gave the handling of a stream (_streaming.py and lib/streaming/_messages.py), the parameters of
// thinking, output and caching, and the schemas that output may have (lib/_parse/_transform.py).
// What differs between models comes from excerpts of Anthropic's and Amazon Bedrock's pages on
// adaptive thinking, and from the table of models in LiteLLM 1.114.2.
package anthropic

import (
	"context"
	"net/http"
	"path"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// apiVersion is not the newest, because 2026-10-21 refuses a request that sets a temperature.
const apiVersion = "2023-06-01"

type adapter struct {
	endpoint *endpoint.Endpoint
}

// New returns the provider at an endpoint.
func New(at *endpoint.Endpoint) provider.Provider {
	return adapter{at}
}

func (a adapter) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	body := newBody(request, a.endpoint.Bounds.DefaultOutputTokens)
	post := endpoint.Request{Path: "v1/messages", Header: http.Header{"Anthropic-Version": {apiVersion}}, Body: body, Groups: []string{"output_config"}}
	// Anthropic's base has no /v1 and OpenAI's has, so people write both.
	if path.Base(a.endpoint.Base.Path) == "v1" {
		post.Path = "messages"
	}
	if a.endpoint.Key != "" {
		post.Header.Set("X-Api-Key", a.endpoint.Key)
	}
	decoder := newDecoder(request, live)
	if err := a.endpoint.Post(ctx, post, decoder); err != nil {
		return nil, err
	}
	completion := decoder.completion()
	if body.askedForJSON {
		provider.Unfence(completion.GetMessage())
	}
	return completion, nil
}

func (adapter) Capabilities(name string) provider.Capabilities { return modelOf(name).capabilities() }
