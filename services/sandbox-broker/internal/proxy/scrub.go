package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// scrubbing sends a request that holds secrets, and takes them out of all that comes back.
type scrubbing struct {
	// ctx lacks the trace through which httputil.ReverseProxy would pass 1xx replies on as they are.
	ctx      context.Context
	next     http.RoundTripper
	scrubber secret.Scrubber
}

func (s scrubbing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(s.ctx)
	// Each of these could bring a secret back in pieces or encoded. The transport asks for gzip
	// itself, and undoes it.
	for _, name := range []string{"Accept-Encoding", "Range", "If-Range", "Upgrade", "Connection", "Te"} {
		request.Header.Del(name)
	}
	response, err := s.next.RoundTrip(request)
	if errors.As(err, new(egress.RefusedError)) {
		return nil, err
	} else if err != nil {
		return nil, errors.New(s.scrubber.Text(err.Error()))
	}
	encoded := slices.ContainsFunc(response.Header.Values("Content-Encoding"), func(name string) bool { return name != "identity" })
	if encoded || response.StatusCode == http.StatusSwitchingProtocols {
		_ = response.Body.Close()
		return nil, egress.Refuse("the reply is in an encoding or a protocol that cannot be searched for secrets")
	}
	// A new response gets none of the trailers, which arrive with the end of the body.
	clean := &http.Response{StatusCode: response.StatusCode, Header: http.Header{}, ContentLength: -1, Body: s.body(response.Body)}
	for name, values := range response.Header {
		if name == "Content-Length" && request.Method != http.MethodHead || s.scrubber.InAnyCase(name) {
			continue
		}
		for _, value := range values {
			clean.Header.Add(name, s.scrubber.Text(value))
		}
	}
	return clean, nil
}

func (s scrubbing) body(from io.ReadCloser) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		defer from.Close()
		stream := s.scrubber.Stream(writer)
		// The end of a reply that broke off may be the start of a secret, so it is not flushed.
		_, err := io.Copy(stream, from)
		if err == nil {
			err = stream.Flush()
		}
		writer.CloseWithError(err)
	}()
	return reader
}
