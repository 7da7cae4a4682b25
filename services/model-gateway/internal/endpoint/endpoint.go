// Package endpoint makes the HTTP exchange that every wire format shares: it posts JSON, reads
// events within deadlines and a size limit, and words what goes wrong.
package endpoint

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// drainTime is how long we wait for a response's end after its last event, to keep the connection.
const drainTime = 100 * time.Millisecond

// Endpoint is a provider's API.
type Endpoint struct {
	// Base is where the API starts.
	Base *url.URL
	// BaseSetting names what the operator changes to change Base.
	BaseSetting string
	// Key is empty when none is to be sent.
	Key string
	// KeyVariable is where Key comes from, if the provider has such a variable.
	KeyVariable string
	// Server, Headers and Body are the provider's settings of those names. Body is a JSON object, or empty.
	Server  string
	Headers map[string]string
	Body    string
	Bounds  config.Bounds
}

// Request is what an adapter sends.
type Request struct {
	// Path continues the endpoint's Base.
	Path   string
	Header http.Header
	// Body is sent as JSON.
	Body any
}

// Decoder reads one response in a wire format.
type Decoder interface {
	// Decode takes the data of one event, or the whole body from a server that did not stream.
	// It returns io.EOF when no more can follow, and a *provider.Error when the model has failed.
	Decode(data []byte) error
	// Whole reports whether the model has finished its answer.
	Whole() bool
}

var client = newClient()

func newClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// A dead HTTP/2 connection would otherwise be handed every later attempt too.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second}
	return &http.Client{
		Transport: transport,
		// A redirect could take the key to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Post sends a request and feeds the response to a decoder. It returns nil only for a whole answer.
func (e *Endpoint) Post(ctx context.Context, request Request, decoder Decoder) error {
	target := e.Base.JoinPath(request.Path)
	// The query is left out of messages, because some gateways take a key there.
	shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}
	err := exchange{e, shown.String()}.run(ctx, target, request, decoder)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// exchange is one request and its response.
type exchange struct {
	*Endpoint
	// address is the request's URL as messages give it.
	address string
}

func (x exchange) run(ctx context.Context, target *url.URL, request Request, decoder Decoder) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	post, err := newPost(ctx, target, request)
	if err != nil {
		return err
	}

	deadline := time.AfterFunc(time.Duration(x.Bounds.HeaderTimeout), cancel)
	defer deadline.Stop()
	response, err := client.Do(post)
	if err != nil {
		return x.unreachable(ctx, err)
	}
	defer response.Body.Close()

	body := &boundedBody{exchange: x, ctx: ctx, body: response.Body, deadline: deadline}
	if response.StatusCode != http.StatusOK {
		return x.refused(response, body)
	}
	if err := x.decode(body, response.Header.Get("Content-Type"), decoder); err != nil {
		return err
	}
	deadline.Reset(drainTime)
	_, _ = io.Copy(io.Discard, response.Body)
	return nil
}

func newPost(ctx context.Context, target *url.URL, request Request) (*http.Request, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(request.Body); err != nil {
		return nil, provider.Errorf(provider.BadRequest, "the request cannot be written as JSON: %v", err)
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), &body)
	if err != nil {
		return nil, err
	}
	post.Header = request.Header.Clone()
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("User-Agent", "runmesh")
	return post, nil
}

func (x exchange) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return provider.Errorf(provider.Transient, "%s did not answer within %s; if it needs longer, raise header_timeout",
			x.address, time.Duration(x.Bounds.HeaderTimeout))
	}
	class := provider.Transient
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		class = provider.BadSetup
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return provider.Errorf(class, "cannot reach %s (%s); check that the server is running and that %s is right",
		x.address, x.scrub(err.Error()), x.BaseSetting)
}

// boundedBody ends a response that falls silent or grows too large. Its errors, but for io.EOF,
// are of type *provider.Error.
type boundedBody struct {
	exchange
	// ctx is the request's, which the deadline ends.
	ctx      context.Context
	deadline *time.Timer
	body     io.Reader
	size     units.Size
}

func (b *boundedBody) Read(buffer []byte) (int, error) {
	b.deadline.Reset(time.Duration(b.Bounds.SilenceTimeout))
	n, err := b.body.Read(buffer)
	b.deadline.Stop()
	b.size += units.Size(n)
	switch {
	case b.size > b.Bounds.ResponseLimit:
		return 0, provider.Errorf(provider.BadRequest, "the response is over the limit of %s (models.response_limit); set max_output_tokens, or raise the limit",
			b.Bounds.ResponseLimit)
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case b.ctx.Err() != nil:
		return n, provider.Errorf(provider.Transient, "%s sent nothing for %s; if it needs longer, raise silence_timeout",
			b.address, time.Duration(b.Bounds.SilenceTimeout))
	default:
		return n, provider.Errorf(provider.Transient, "the connection to %s broke in mid-answer (%s)", b.address, b.scrub(err.Error()))
	}
}
