// Package anthropic speaks Anthropic's Messages API.
//
// It is written from the anthropic Python SDK 2.25.0: _client.py, _streaming.py, and under types/
// message_create_params.py, the *_param.py of tools and blocks, the raw_*.py of events, usage.py,
// stop_reason.py and shared/error_type.py.
package anthropic

import (
	"context"
	"net/http"
	"path"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const apiVersion = "2023-06-01"

type adapter struct {
	endpoint *endpoint.Endpoint
}

// New returns the provider at an endpoint.
func New(at *endpoint.Endpoint) provider.Provider {
	return adapter{at}
}

func (a adapter) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	post := endpoint.Request{Path: "v1/messages", Header: http.Header{"Anthropic-Version": {apiVersion}}, Body: newBody(request)}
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
	return decoder.completion(), nil
}
