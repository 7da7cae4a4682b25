package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Request is what an adapter sends.
type Request struct {
	// Path continues the endpoint's Base. It is escaped as in a URL.
	Path string
	// Query follows the query of Base, and replaces the same names there.
	Query  url.Values
	Header http.Header
	// Body is sent as a JSON object.
	Body any
	// Groups names the fields of Body that only gather settings, so that the endpoint's Body may add to them.
	Groups []string
}

func (e *Endpoint) target(request Request) *url.URL {
	target := e.Base.JoinPath(request.Path)
	if len(request.Query) > 0 {
		kept := slices.DeleteFunc(strings.Split(target.RawQuery, "&"), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return pair == "" || request.Query.Has(name)
		})
		target.RawQuery = strings.Join(append(kept, request.Query.Encode()), "&")
	}
	return target
}

func (e *Endpoint) newPost(ctx context.Context, target *url.URL, request Request) (*http.Request, *provider.Error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(request.Body); err != nil {
		return nil, provider.Errorf(provider.BadRequest, "the request cannot be written as JSON: %v", err)
	}
	body := buffer.Bytes()
	if e.Body != "" {
		body = []byte(merge(buffer.String(), e.Body, request.Groups))
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, provider.Errorf(provider.BadSetup, "%s is no address that a request can go to", e.BaseSetting)
	}
	post.Header.Set("User-Agent", "runmesh")
	// Two names may differ only in case, and the same one must win each time.
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		post.Header.Set(name, e.Headers[name])
	}
	for name, values := range request.Header {
		post.Header[http.CanonicalHeaderKey(name)] = values
	}
	post.Header.Set("Content-Type", "application/json")
	if host := post.Header.Get("Host"); host != "" {
		post.Host = host
	}
	return post, nil
}

// merge adds to an object the extra fields that it lacks, and does the same inside its groups.
func merge(object, extra string, groups []string) string {
	fields := provider.KeywordsOf(object)
	for _, field := range provider.KeywordsOf(extra) {
		switch own := fields.Get(field.Key); {
		case own == "":
			fields.Set(field.Key, field.Value)
		case slices.Contains(groups, field.Key):
			fields.Set(field.Key, merge(own, field.Value, nil))
		}
	}
	return fields.String()
}
