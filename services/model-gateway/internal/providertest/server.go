// Package providertest is the conformance suite of the HTTP adapters, and the stand-in server that
// it runs them against.
package providertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
)

// Key is the key of every stand-in's endpoint.
const Key = "sk-test/0123+456789"

// Server stands in for a provider, on loopback.
type Server struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// Request is what a Server was sent.
type Request struct {
	URI    string
	Header http.Header
	Body   string
}

// Serve answers requests with these handlers in turn, until the test ends. The last one repeats.
func Serve(t *testing.T, answers ...http.HandlerFunc) *Server {
	s := &Server{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		answer := answers[min(len(s.requests), len(answers)-1)]
		s.requests = append(s.requests, Request{r.RequestURI, r.Header, string(body)})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns what the server has been sent so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Endpoint returns an endpoint that leads to a path on the server.
func (s *Server) Endpoint(t *testing.T, path string) *endpoint.Endpoint {
	base, err := url.Parse(s.URL + path)
	require.NoError(t, err)
	return &endpoint.Endpoint{Base: base, BaseSetting: "TEST_URL", Key: Key, KeyVariable: "TEST_KEY", Bounds: new(config.Models).BoundsOf("")}
}

// Stream answers with pieces of an event stream, and flushes each.
func Stream(pieces ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, piece := range pieces {
			_, _ = io.WriteString(w, piece)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

// Events frames each piece of data as an event.
func Events(data ...string) []string {
	events := make([]string, len(data))
	for i, piece := range data {
		events[i] = "data: " + piece + "\n\n"
	}
	return events
}

// Reply answers with a status, a body, and headers given as name, value, name, value.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Then answers with one handler and goes on with another.
func Then(first, second http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		first(w, r)
		second(w, r)
	}
}

// Hang sends nothing until the client leaves.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Break drops the connection.
func Break(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
