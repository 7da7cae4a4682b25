package mcp

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp/mcptest"
)

func TestAnIdleSessionLeavesNothingAndTheNextCallOpensAnother(t *testing.T) {
	defer goleak.VerifyNone(t)
	server, deleted := mcptest.New("2025-11-25"), make(chan string)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server.Server }, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler.ServeHTTP(w, r); r.Method == http.MethodDelete {
			deleted <- r.Header.Get(sessionHeader)
		}
	}))
	defer site.Close()
	guard, err := egress.New(&config.Config{Egress: config.Egress{AllowPrivate: []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}}})
	require.NoError(t, err)
	client := &Client{HTTP: &httptool.Caller{Egress: guard}, Limit: units.MiB, Idle: time.Nanosecond}

	sessions := map[string]bool{}
	for _, count := range []string{"1", "2"} {
		reply, err := client.Call(t.Context(), &brokerv1.CallToolRequest{Call: &brokerv1.ToolCall{
			Tool: &brokerv1.ToolCall_Mcp{Mcp: &brokerv1.McpCall{Server: &brokerv1.McpServer{Url: site.URL}, Tool: "count"}},
		}})
		require.NoError(t, err)
		require.Equal(t, count, reply.GetValue().GetText(), "%v", reply)
		sessions[<-deleted] = true
	}
	require.Len(t, sessions, 2)
}
