package modelgateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

// gateway is a running service, as a scheduler and a watcher see it.
type gateway struct {
	t   *testing.T
	ctx context.Context
	// conn gives every scope to a ticket that has no capability, and plain does not.
	conn, plain grpc.ClientConnInterface
	deltas      *nats.Subscription
	mesh        *meshtest.Mesh
	stop        func()
	calls       atomic.Int64
}

func start(t *testing.T, configText string, env map[string]string) *gateway {
	loaded, err := load(t, configText)
	require.NoError(t, err)
	mesh := meshtest.New(t)
	mesh.Config.Models, mesh.Config.Budgets = loaded.Models, loaded.Budgets
	return startIn(t, mesh, env)
}

// startIn adds a gateway to a mesh.
func startIn(t *testing.T, mesh *meshtest.Mesh, env map[string]string) *gateway {
	node := mesh.Node()
	stop := meshtest.Go(t, func(ctx context.Context) error {
		return Run(ctx, Config{Node: node, Getenv: func(name string) string { return env[name] }})
	})

	g := &gateway{t: t, ctx: mesh.AsService(t.Context()), plain: meshtest.Dial(t, node.Listener), mesh: mesh, stop: stop}
	g.conn = mesh.Signing(g.plain)
	var err error
	g.deltas, err = mesh.JetStream.Conn().SubscribeSync(topology.DeltaSubject("default", "run"))
	require.NoError(t, err)
	// A ticket that is older than the service starts nothing.
	_, err = grpc_health_v1.NewHealthClient(g.conn).Check(g.ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true))
	require.NoError(t, err)
	return g
}

func (g *gateway) request(model string, messages ...*modelv1.Message) *gatewayv1.GenerateRequest {
	call := &eventv1.Call{Id: fmt.Sprint(g.calls.Add(1)), Attempt: 1}
	ticket := &effectv1.Ticket{Tenant: "default", RunId: "run", Call: call, IssueTime: timestamppb.Now()}
	return &gatewayv1.GenerateRequest{Ticket: ticket, Model: model, Prompt: pt.Ask(messages...).Prompt}
}

func (g *gateway) send(request *gatewayv1.GenerateRequest) (*gatewayv1.GenerateResponse, error) {
	return gatewayv1.NewModelServiceClient(g.conn).Generate(g.ctx, request)
}

// must may be called from any goroutine.
func (g *gateway) must(request *gatewayv1.GenerateRequest) *gatewayv1.GenerateResponse {
	response, err := g.send(request)
	assert.NoError(g.t, err)
	return response
}

func (g *gateway) generate(model string) *gatewayv1.GenerateResponse {
	return g.must(g.request(model))
}

// reports returns a client of the public API, and the context for its calls.
func (g *gateway) reports() (modelv1.ModelServiceClient, context.Context) {
	return modelv1.NewModelServiceClient(g.conn), meshtest.AsOperator(g.t.Context())
}

// liveText returns the text that has been published, which is all there once a call has returned.
func (g *gateway) liveText() string {
	count, _, err := g.deltas.Pending()
	require.NoError(g.t, err)
	var text strings.Builder
	for range count {
		message, err := g.deltas.NextMsgWithContext(g.ctx)
		require.NoError(g.t, err)
		var delta effectv1.LiveDelta
		require.NoError(g.t, proto.Unmarshal(message.Data, &delta))
		if delta.GetEvent().GetDeltaReset() != nil {
			text.WriteString("<reset>")
		}
		text.WriteString(delta.GetEvent().GetDeltaText().GetText())
	}
	return text.String()
}

func begins(text string) http.HandlerFunc {
	return pt.Stream(pt.Events(`{"choices":[{"delta":{"content":"` + text + `"}}]}`)...)
}

func says(text string) http.HandlerFunc {
	return pt.Then(begins(text), pt.Stream(pt.Events(`{"usage":{"prompt_tokens":5,"completion_tokens":3}}`, "[DONE]")...))
}

// pair is the config of the providers first and second, and of the alias both.
func pair(first, second *pt.Server) string {
	return fmt.Sprintf(`models:
  providers:
    first: {kind: openai, base_url: %q}
    second: {kind: openai, base_url: %q}
  aliases: {both: [first/m, second/org/m]}`, first.URL, second.URL)
}

// closedPort returns a loopback address that refuses connections, and holds it so that nobody
// else can listen there during the test.
func closedPort(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", address.(*syscall.SockaddrInet4).Port)
}
