package mcp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

const sessionHeader, versionHeader = "Mcp-Session-Id", "Mcp-Protocol-Version"

// carrier takes the SDK's requests through the egress policy, and tells their exchanges how far they got.
type carrier struct {
	next     http.RoundTripper
	header   http.Header
	secrets  secret.Set
	scrubber secret.Scrubber
	session  *session
	wire     *wire
}

func (c *carrier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	call := exchangeOf(ctx)
	// A GET that resumes a stream says nothing of whether the call was carried out.
	post := call
	if call == nil || request.Method != http.MethodPost {
		post = &exchange{}
	}
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { post.update(func(p *progress) { p.delivered, p.refusal = true, nil }) },
	}))
	request.Header.Set("User-Agent", "runmesh")
	maps.Copy(request.Header, c.header)
	// The SDK tells the agreed version only to a connection that is its own, which the wire is not.
	if version := c.wire.version.Load(); version != nil {
		request.Header.Set(versionHeader, cmp.Or(request.Header.Get(versionHeader), *version))
	}

	response, err := c.send(request)
	if err != nil {
		post.update(func(p *progress) { p.refusal = unreached(err, p.delivered) })
		return nil, err
	}
	response.Body = &boundedBody{response.Body, int64(c.wire.limit), func() error {
		if call != nil {
			call.abort(tooLarge(c.wire.limit))
		}
		return tooLarge(c.wire.limit)
	}}
	if post != call {
		return response, nil
	}
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); response.StatusCode/100 != 2 {
		c.refused(request, response, post)
	} else if kind != "application/json" && kind != "text/event-stream" {
		post.update(func(p *progress) {
			p.refusal = serverError{fault.ToolFailed, fmt.Errorf("it answered with %.80q, which is not MCP; check its url", kind)}
		})
	}
	return response, nil
}

func (c *carrier) send(request *http.Request) (*http.Response, error) {
	if err := httptool.CheckHost(request, c.secrets); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, serverError{fault.Failed, err}
	}
	return c.next.RoundTrip(request)
}

func unreached(err error, delivered bool) error {
	if errors.As(err, new(serverError)) {
		return err
	}
	code, message := httptool.Explain(err)
	switch known := (serverError{code, errors.New(message)}); {
	case delivered:
		return cutOffError{known}
	case code == fault.Failed:
		return known
	default:
		return passingError{known}
	}
}

// refused notes a status other than 2xx, and leaves the body for the SDK, which acts on some.
func (c *carrier) refused(request *http.Request, response *http.Response, x *exchange) {
	var body bytes.Buffer
	original := response.Body
	defer original.Close()
	response.Body = io.NopCloser(io.TeeReader(original, &body))
	var refusal error = serverError{fault.ToolFailed, fmt.Errorf("it %w", httptool.ReadRefusal(response, c.scrubber))}
	response.Body = io.NopCloser(&body)
	if message, _ := jsonrpc.DecodeMessage(body.Bytes()); message != nil {
		if answer, ok := message.(*jsonrpc.Response); ok && answer.Error != nil {
			refusal = serverError{fault.ToolFailed, fmt.Errorf("it answered %d: %w", response.StatusCode, answerError(answer.Error))}
		}
	}

	status := response.StatusCode
	switch {
	// The protocol asks for 404 when a session is unknown, and many servers give 400.
	case status == http.StatusNotFound, status == http.StatusBadRequest:
		if request.Header.Get(sessionHeader) != "" {
			c.wire.fail(cutOffError{errors.New("it lost the session")})
		} else if c.session.opened() {
			c.session.outdated.Store(true)
		}
	case status == http.StatusTooManyRequests:
		refusal = passingError{refusal}
	case status/100 == 5:
		refusal = cutOffError{refusal}
	}
	untouched := status/100 == 4 || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
	x.update(func(p *progress) { p.delivered, p.refusal = !untouched, refusal })
}

// boundedBody fails once it has given more than so many bytes.
type boundedBody struct {
	io.ReadCloser
	left     int64
	exceeded func() error
}

func (b *boundedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.exceeded()
	}
	return n, err
}
