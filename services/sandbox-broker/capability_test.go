package sandboxbroker

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/signer"
)

// ticket returns a new one for a tool, from a run that has some scopes.
func (b *broker) ticket(tool string, scopes ...string) *effectv1.Ticket {
	return b.signed(b.Keys.Signer(), tool, &corev1.Grant{RunId: runID, Scopes: scopes})
}

func (b *broker) signed(by *signer.Signer, tool string, grant *corev1.Grant) *effectv1.Ticket {
	ticket := b.request("").GetTicket()
	ticket.Tool = tool
	ticket.Capability = by.Call(&corev1.Lineage{Tenant: ticket.GetTenant(), Grants: []*corev1.Grant{grant}}, ticket, "", time.Now())
	return ticket
}

// try sends a request of a kind, written as JSON, with no capability but the ticket's own.
func (b *broker) try(kind, text string, ticket *effectv1.Ticket) (err error) {
	ctx, conn := b.AsService(b.t.Context()), meshtest.Dial(b.t, b.node.Listener)
	fill := func(request proto.Message) { require.NoError(b.t, protojson.Unmarshal([]byte(text), request)) }
	switch kind {
	case "command":
		request := &brokerv1.RunCommandRequest{}
		fill(request)
		request.Ticket = ticket
		_, err = brokerv1.NewCommandServiceClient(conn).RunCommand(ctx, request)
	case "http":
		request := &brokerv1.CallHttpRequest{Ticket: ticket, Call: &brokerv1.HttpCall{}}
		fill(request.GetCall())
		_, err = brokerv1.NewHttpServiceClient(conn).CallHttp(ctx, request)
	case "tool":
		request := &brokerv1.CallToolRequest{Ticket: ticket, Call: &brokerv1.ToolCall{}}
		fill(request.GetCall())
		_, err = brokerv1.NewToolServiceClient(conn).CallTool(ctx, request)
	case "visit":
		request := &brokerv1.VisitRequest{}
		fill(request)
		request.Ticket = ticket
		visit, _ := brokerv1.NewVisitServiceClient(conn).Visit(ctx)
		require.NoError(b.t, visit.Send(request))
		require.NoError(b.t, visit.CloseSend())
		_, err = visit.Recv()
	}
	return err
}

func assertDenied(t *testing.T, err error, why string) {
	t.Helper()
	if assert.Equal(t, codes.PermissionDenied, status.Code(err), "%v", err) {
		assert.ErrorContains(t, err, why)
	}
}

func onLocalDriver(n *node.Node) {
	n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = config.LocalDriver, true
}

func TestNothingStartsWithoutItsOwnCapability(t *testing.T) {
	b := newBroker(t, onLocalDriver)
	for kind, text := range map[string]string{
		"command": `{"command": {"interpreter": ["sh"], "script": "true"}}`,
		"http":    `{"method": "GET"}`,
		"tool":    `{"save": {"name": "a.txt"}}`,
		"visit":   `{"request": {"run": {"script": "true"}}}`,
	} {
		all, borrowed := scope.All(), b.ticket("look", scope.All()...)
		borrowed.Capability = b.ticket("look", all...).GetCapability()
		for why, ticket := range map[string]*effectv1.Ticket{
			"has no capability": b.request("").GetTicket(),
			"is not signed by":  b.signed(signer.New([]byte("another mesh")), "look", &corev1.Grant{RunId: runID, Scopes: all}),
			"limits.agent_life": b.signed(b.Keys.Signer(), "look", &corev1.Grant{RunId: runID, Scopes: all, ExpireTime: timestamppb.Now()}),
			"another run's":     b.signed(b.Keys.Signer(), "look", &corev1.Grant{RunId: "other", Scopes: all}),
			"another call's":    borrowed,
			"tools:look:invoke": b.ticket("look", "tools:other:invoke"),
		} {
			assertDenied(t, b.try(kind, text, ticket), why)
		}
		require.NoError(t, b.try(kind, text, b.ticket("look", "tools:look:invoke")), kind)
	}

	attaching := b.request("").GetTicket()
	attaching.IssueTime = nil
	assert.Equal(t, codes.NotFound, status.Code(b.try("command", "{}", attaching)))
}

func TestWhatIsNeededComesFromTheRequest(t *testing.T) {
	b := newBroker(t, onLocalDriver)
	const reads = `{"file": "read_file", "sandbox": {"attachments": [{"name": "result-9.txt"}, {"name": "a.txt"}]}, "arguments": {"text": "{\"path\": \"/mnt/files/`
	for _, c := range []struct{ kind, text, tool, lacks string }{
		{"command", `{}`, "", "tools:*:invoke"},
		{"http", `{}`, "", "tools:*:invoke"},
		{"visit", `{"request": {"read": "a"}}`, "", "tools:*:invoke"},
		{"tool", `{"file": "write_file"}`, "look", "tools:write_file:invoke"},
		{"tool", reads + `a.txt\"}"}}`, "", "tools:read_file:invoke"},
		{"tool", reads + `result-8.txt\"}"}}`, "", "tools:read_file:invoke"},
		{"tool", `{"computer": {}}`, "", "tools:computer:invoke"},
		{"tool", `{"mcp": {"server": {"name": "hub"}, "tool": "push"}}`, "look", "tools:hub.push:invoke"},
		{"command", `{"sandbox": {"network": {"allow": [{"host": "a.test:8080"}, {"host": "*.a.test"}]}}}`, "look", "net:*.a.test:connect"},
		{"tool", `{"mcp": {}, "sandbox": {"network": {"allow": [{"host": "*"}]}}}`, "", "net:*:connect"},
		{"visit", `{"request": {"read": "a"}, "sandbox": {"network": {"allowSubnets": ["192.0.2.0/24"]}}}`, "look", "net:192.0.2.0/24:connect"},
	} {
		assertDenied(t, b.try(c.kind, c.text, b.ticket(c.tool, "tools:look:invoke", "net:a.test:connect")), "lacks the scope "+c.lacks)
	}
	require.NoError(t, b.try("tool", reads+`result-9.txt\"}"}}`, b.ticket("")))
}

func TestAnOfflineCallerReachesNothing(t *testing.T) {
	b := newBroker(t, onLocalDriver)
	offline := func() *effectv1.Ticket {
		return b.signed(b.Keys.Signer(), "look", &corev1.Grant{RunId: runID, Scopes: []string{"tools:*:invoke"}, Offline: true})
	}
	assertDenied(t, b.try("http", `{}`, offline()), "needs the network")
	assertDenied(t, b.try("tool", `{"mcp": {"server": {"url": "https://a.test"}}}`, offline()), "needs the network")
	assertDenied(t, b.try("command", `{}`, offline()), "the local driver cannot enforce")
	require.NoError(t, b.try("tool", `{"save": {"name": "a.txt"}}`, offline()))
}

func TestAnIdentityGoesOnlyToTheToolsOwnHost(t *testing.T) {
	seen := make(chan string, 8)
	hops := map[string]string{}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen <- r.Header.Get(identity.Header); hops[r.URL.Path] != "" {
			http.Redirect(w, r, hops[r.URL.Path], http.StatusFound)
		}
	})
	own, other := httptest.NewServer(handler), httptest.NewServer(handler)
	defer own.Close()
	defer other.Close()
	hops["/1"], hops["/2"], hops["/3"], hops["/4"] = "/2", other.URL+"/3", own.URL+"/4", "/end"
	b := newBroker(t, func(n *node.Node) {
		n.Config.Egress.AllowPrivate = []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
	})

	ticket := b.ticket("look", "tools:look:invoke")
	require.NoError(t, b.try("http", `{"method": "GET", "identity": true, "url": "`+own.URL+`/1"}`, ticket))
	require.NoError(t, b.try("http", `{"method": "GET", "url": "`+own.URL+`/end"}`, b.ticket("look", "tools:look:invoke")))
	require.Len(t, seen, 6)
	for _, want := range []string{ticket.GetCapability(), ticket.GetCapability(), "", "", "", ""} {
		assert.Equal(t, want, <-seen)
	}
}
