package sandboxbroker

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp/mcptest"
)

// mcpSite serves the test server over HTTP.
type mcpSite struct {
	*httptest.Server
	server  *mcptest.Server
	handler atomic.Pointer[http.Handler]
}

func newMCPSite(t *testing.T, version string) *mcpSite {
	s := &mcpSite{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) }))
	t.Cleanup(s.Close)
	s.serve(s.restart(version))
	return s
}

func (s *mcpSite) serve(handler http.Handler) {
	s.handler.Store(&handler)
}

// restart returns the handler of a server that knows no session.
func (s *mcpSite) restart(version string) http.Handler {
	server := mcptest.New(version)
	s.server, server.Die = server, s.CloseClientConnections
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server.Server },
		&sdk.StreamableHTTPOptions{Stateless: version == currentMCP, PropagateRequestCancellation: true})
}

func (s *mcpSite) of(t *testing.T, b *broker) mcpServer {
	return mcpServer{b, t, &brokerv1.McpServer{Name: "web", Url: s.URL}}
}

func TestMCPOverHTTP(t *testing.T) {
	t.Parallel()
	runMCPCases(t, newBroker(t, allowLoopback, smallOutputs), func(t *testing.T, version string) *brokerv1.McpServer {
		return &brokerv1.McpServer{Url: newMCPSite(t, version).URL}
	})
}

func TestARestartedMCPServerGetsEachCallOnce(t *testing.T) {
	b, site := newBroker(t, allowLoopback), newMCPSite(t, previousMCP)
	s := site.of(t, b)
	s.value("count", "{}")
	for _, version := range []string{previousMCP, currentMCP} {
		site.serve(site.restart(version))
		var calls sync.WaitGroup
		for range 6 {
			calls.Go(func() { s.value("meet", "{}") })
		}
		calls.Wait()
		assert.EqualValues(t, 6, site.server.Calls.Load())
	}
	site.Close()
	failure := s.fails(s.request("write", "{}"), "tool_failed", "connection refused")
	assert.True(t, failure.GetTransient())
	assert.NotContains(t, failure.GetError().GetMessage(), "taken effect")
}

func TestAnMCPSessionNamesItsVersionAndEndsWithTheRun(t *testing.T) {
	b, site := newBroker(t, allowLoopback), newMCPSite(t, previousMCP)
	handler := site.restart(previousMCP)
	var deleted atomic.Bool
	site.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mcp/" {
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
			return
		} else if r.Header.Get("Mcp-Session-Id") != "" {
			assert.Equal(t, previousMCP, r.Header.Get("Mcp-Protocol-Version"))
		}
		deleted.Store(r.Method == http.MethodDelete)
		handler.ServeHTTP(w, r)
	}))
	site.of(t, b).value("count", "{}")
	b.closeSandbox()
	assert.True(t, deleted.Load())
}

func TestAnMCPServersStatusSaysWhetherToRepeat(t *testing.T) {
	b := newBroker(t, allowLoopback)
	for status, want := range map[int]struct{ transient, unknown bool }{401: {}, 404: {}, 429: {transient: true}, 502: {unknown: true}} {
		site := newMCPSite(t, previousMCP)
		s := site.of(t, b)
		s.value("count", "{}")
		site.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "not today", status) }))
		failure := s.fails(s.request("write", "{}"), "tool_failed", "answered "+strconv.Itoa(status), "not today")
		assert.Equal(t, want.transient, failure.GetTransient(), status)
		assert.Equal(t, want.unknown, strings.Contains(failure.GetError().GetMessage(), "taken effect"), status)
	}
	site := newMCPSite(t, previousMCP)
	site.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	s := site.of(t, b)
	assert.False(t, s.fails(s.request("", "{}"), "tool_failed", "text/html").GetTransient())
	site.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	assert.True(t, s.fails(s.request("write", "{}"), "tool_failed", "answered 503").GetTransient(), "the greeting failed, so the call was not sent")
}

func TestAnEndlessMCPListingIsRefused(t *testing.T) {
	b, site := newBroker(t, allowLoopback), newMCPSite(t, currentMCP)
	site.server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method != "tools/list" {
				return next(ctx, method, request)
			}
			page := &sdk.ListToolsResult{NextCursor: rand.Text()}
			for range 100 {
				page.Tools = append(page.Tools, &sdk.Tool{Name: rand.Text()})
			}
			return page, nil
		}
	})
	s := site.of(t, b)
	s.fails(s.request("", "{}"), "too_large", "limit of 1000 tools")
}

func TestMCPKeepsToEgressAndHidesSecrets(t *testing.T) {
	site := newMCPSite(t, previousMCP)
	closed := site.of(t, newBroker(t))
	assert.False(t, closed.fails(closed.request("", "{}"), "failed", "egress.allow_private").GetTransient())

	b := newBroker(t, allowLoopback)
	s, handler := site.of(t, b), site.restart(previousMCP)
	site.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("Authorization"); key != "Bearer hunter22" {
			http.Error(w, "bad key "+key, http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	s.spec.Headers = map[string]string{"Authorization": "Bearer $KEY"}
	s.fails(s.request("", "{}"), "failed", "KEY")
	b.putSecret("KEY", "hunter22", "example.com")
	s.fails(s.request("", "{}"), "failed", "may not go to")
	b.putSecret("KEY", "expired1", site.Listener.Addr().String())
	s.fails(s.request("", "{}"), "tool_failed", "bad key Bearer [secret KEY]")

	b.putSecret("KEY", "hunter22", site.Listener.Addr().String())
	assert.Equal(t, `{"a":"[secret KEY]"}`, s.value("echo", `{"a":"hunter\u00322"}`))
	s.fails(s.request("hunter22", "{}"), "tool_failed", `unknown tool "[secret KEY]"`)
	s.fails(s.request("give", `{"result":{"isError":true,"content":[{"type":"text","text":"hunter22"}]}}`), "tool_failed", "[secret KEY]")
	reply := s.reply("give", `{"result":{"content":[{"type":"resource","resource":{"uri":"x:/hunter22","blob":"aHVudGVyMjI="}}]}}`)
	file, content, err := b.download(reply.GetAttachments()[0].GetId())
	assert.NoError(t, err)
	assert.Equal(t, "[secret KEY]-01234567-1 [secret KEY]", file.GetName()+" "+string(content))

	s.spec.Headers = map[string]string{"mcp-session-id": "mine"}
	s.fails(s.request("", "{}"), "failed", "sets the header Mcp-Session-Id itself")
}
