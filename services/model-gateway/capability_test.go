package modelgateway

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/signer"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

// fromSandbox returns the reply to a command of the run, which lists the models if it names none.
func (g *gateway) fromSandbox(capability, model string) (string, error) {
	request := &gatewayv1.ExchangeRequest{
		Caller: &gatewayv1.Caller{Tenant: "default", RunId: "run", Token: capability, Providers: []string{"*"}}, Method: "GET", Path: "/v1/models",
	}
	if model != "" {
		request.Method, request.Path = "POST", "/v1/chat/completions"
		request.Body = []byte(`{"model": "` + model + `", "messages": [{"role": "user", "content": "Hi."}]}`)
	}
	stream, err := gatewayv1.NewCompatServiceClient(g.conn).Exchange(g.ctx, request)
	require.NoError(g.t, err)
	var reply strings.Builder
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return reply.String(), nil
		} else if err != nil {
			return "", err
		}
		reply.WriteString(piece.String())
	}
}

func TestACallNeedsACapabilityOfItsRun(t *testing.T) {
	g := start(t, pair(pt.Serve(t), pt.Serve(t)), nil)
	sign := func(by *signer.Signer, tenant string, grant *corev1.Grant) func(*effectv1.Ticket) string {
		return func(ticket *effectv1.Ticket) string {
			return by.Call(&corev1.Lineage{Tenant: tenant, Grants: []*corev1.Grant{grant}}, ticket, "", time.Now())
		}
	}
	own, all := g.mesh.Keys.Signer(), scope.All()
	unsigned := gatewayv1.NewModelServiceClient(g.plain)
	for why, capability := range map[string]func(*effectv1.Ticket) string{
		"has no capability":           func(*effectv1.Ticket) string { return "" },
		"there is no lineage":         func(*effectv1.Ticket) string { return meshtest.Token },
		"is not signed by":            sign(signer.New([]byte("another mesh")), "default", &corev1.Grant{RunId: "run", Scopes: all}),
		"limits.agent_life":           sign(own, "default", &corev1.Grant{RunId: "run", Scopes: all, ExpireTime: timestamppb.Now()}),
		"is another run's":            sign(own, "default", &corev1.Grant{RunId: "other", Scopes: all}),
		"capability is another run's": sign(own, "acme", &corev1.Grant{RunId: "run", Scopes: all}),
		"has no scope models":         sign(own, "default", &corev1.Grant{RunId: "run", Scopes: []string{"tools:*:invoke"}}),
	} {
		request := g.request("both")
		request.Ticket.Capability = capability(request.GetTicket())
		_, direct := unsigned.Generate(g.ctx, request)
		_, relayed := g.fromSandbox(request.GetTicket().GetCapability(), "both")
		for _, err := range []error{direct, relayed} {
			assert.Equal(t, codes.PermissionDenied, status.Code(err), why)
			assert.ErrorContains(t, err, why)
		}
	}
}

func TestAnAliasStaysWithinTheCallersProviders(t *testing.T) {
	g := start(t, pair(pt.Serve(t), pt.Serve(t, says("Second."), says("Again."))), nil)
	generate := func(model, provider string) *gatewayv1.GenerateResponse {
		request := g.request(model)
		request.Caller = &gatewayv1.Caller{Tenant: "default", RunId: "run", Providers: []string{"*"}}
		request.Ticket.Capability = g.mesh.Capability(request.GetTicket(), scope.Models.Of(provider))
		return g.must(request)
	}
	assert.Equal(t, "second/org/m", generate("both", "second").GetRecord().GetModel())
	for model, provider := range map[string]string{"first/m": "second", "both": "third"} {
		refusal := generate(model, provider).GetFailure().GetError()
		assert.Equal(t, "denied", refusal.GetCode())
		assert.Contains(t, refusal.GetMessage(), "lacks the scope models:first:call")
	}

	capability := g.mesh.Capability(g.request("").GetTicket(), "models:second:call")
	for model, want := range map[string]string{"both": "Again.", "first/m": "lacks the scope models:first:call", "": "second/org/m"} {
		reply, err := g.fromSandbox(capability, model)
		require.NoError(t, err)
		assert.Contains(t, reply, want)
		assert.False(t, model == "" && strings.Contains(reply, "first/m"), reply)
	}
}
