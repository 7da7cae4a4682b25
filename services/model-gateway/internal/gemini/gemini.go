// Package gemini speaks Google's Gemini API.
//
// It is written from the google-genai Python SDK 3.12.0: types.py for the shapes, the finish reasons
// and the keywords that a schema may have, models.py and _transformers.py for the path, and
// _api_client.py for the header. LiteLLM 1.114.2 gave what differs between models (its table of
// models and vertex_and_google_ai_studio_gemini.py) and the signature of a call that Gemini did not
// write (prompt_templates/factory.py). The SDK's tracker gave the conflict of tools and JSON output.
package gemini

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

var endsInVersion = regexp.MustCompile(`/v1(alpha|beta)?/*$`)

type adapter struct {
	endpoint *endpoint.Endpoint
	// version is the start of each path, unless the base has it.
	version string
}

// New returns the provider at an endpoint.
func New(at *endpoint.Endpoint) provider.Provider {
	if endsInVersion.MatchString(at.Base.Path) {
		return adapter{endpoint: at}
	}
	return adapter{at, "v1beta/"}
}

func (a adapter) Generate(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	body := newBody(request)
	post := endpoint.Request{
		Path:   a.version + resource(request.Model) + ":streamGenerateContent",
		Query:  url.Values{"alt": {"sse"}},
		Header: http.Header{},
		Body:   body,
		Groups: []string{"generationConfig"},
	}
	if a.endpoint.Key != "" {
		post.Header.Set("X-Goog-Api-Key", a.endpoint.Key)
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

// resource returns a model's path. Its name is one segment, so that it cannot lead anywhere else.
func resource(name string) string {
	if tuned, ok := strings.CutPrefix(name, "tunedModels/"); ok {
		return "tunedModels/" + url.PathEscape(tuned)
	}
	return "models/" + url.PathEscape(strings.TrimPrefix(name, "models/"))
}
