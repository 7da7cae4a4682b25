// Package endpoint makes the HTTP exchange that every wire format shares: it posts JSON, reads
// events within deadlines and a size limit, and words what goes wrong.
package endpoint

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// idleConnections is how many are kept to one host. Over HTTP/1.1 each stream in flight needs its own.
const idleConnections = 4096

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

// Decoder reads one response in a wire format.
type Decoder interface {
	// Decode takes the data of one event, or the whole body from a server that did not stream.
	// It returns io.EOF when no more can follow, and a *provider.Error when the model has failed.
	// It must not keep data.
	Decode(data []byte) error
	// Whole reports whether the model has finished its answer.
	Whole() bool
}

var client = newClient()

func newClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, idleConnections
	// A compressed stream comes in bursts, and its reader holds tens of KiB.
	transport.DisableCompression = true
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
	if ctx.Err() != nil {
		return ctx.Err()
	}
	target := e.target(request)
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
	deadlines := x.newDeadlines(ctx)
	response, failure := x.send(deadlines, target, request)
	if failure != nil {
		deadlines.stop()
		return failure
	}
	body := &boundedBody{exchange: x, deadlines: deadlines, body: response.Body}
	var err error
	if response.StatusCode == http.StatusOK {
		err = x.decode(body, response.Header, decoder)
	} else {
		err = x.refused(response, body)
	}
	if err == nil {
		deadlines.release(response.Body)
		return nil
	}
	// Hanging up tells a model that is still at work to stop.
	_ = response.Body.Close()
	deadlines.stop()
	return err
}

func (x exchange) send(deadlines *deadlines, target *url.URL, request Request) (*http.Response, *provider.Error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	post, failure := x.newPost(httptrace.WithClientTrace(deadlines.ctx, trace), target, request)
	if failure == nil {
		response, err := client.Do(post)
		if err == nil {
			return response, nil
		}
		failure = x.unreachable(deadlines, err)
	}
	failure.Unbilled = !connected.Load()
	return nil, failure
}

func (x exchange) unreachable(deadlines *deadlines, err error) *provider.Error {
	if deadlines.ctx.Err() != nil {
		return x.late(deadlines, "did not answer within", x.Bounds.HeaderTimeout, "header_timeout")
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
