package sandboxbroker

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

func TestModels(t *testing.T) {
	for _, name := range hostDrivers {
		t.Run(name, func(t *testing.T) {
			if name == config.NativeDriver {
				drivertest.NeedNative(t)
			}
			for about, test := range modelCases {
				t.Run(about, func(t *testing.T) {
					b := newBroker(t, func(n *node.Node) {
						n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = name, name == config.LocalDriver
						n.Config.Limits.StepOutput, n.Config.DrainTimeout = 100*units.KiB, 0
					})
					test(t, b, newEchoGateway(b))
				})
			}
		})
	}
}

var modelCases = map[string]func(*testing.T, *broker, *echoGateway){
	"calls in both dialects are the run's, and their usage is summed": func(t *testing.T, b *broker, gateway *echoGateway) {
		exit := b.exit(b.withModels(`chat one; post "$ANTHROPIC_BASE_URL/v1/messages" "X-Api-Key: $ANTHROPIC_API_KEY" two`))
		assert.Regexp(t, `(?s)^HTTP/1.0 200.*\r\n\r\noneHTTP/1.0 200.*\r\n\r\ntwo$`, string(exit.GetStdout()))
		assertUsage(t, 2, exit.GetUsage())
		for _, path := range []string{"/v1/chat/completions", "/v1/messages"} {
			seen := <-gateway.requests
			assert.Equal(t, path, seen.GetPath())
			_, err := b.node.Gate().Capability(seen.GetCaller().GetToken(), auth.DefaultTenant, runID)
			require.NoError(t, err)
			seen.Caller.Token = ""
			assert.True(t, proto.Equal(runCaller, seen.GetCaller()))
			assert.Empty(t, seen.GetHeaders())
		}
	},
	"a command with no caller has no endpoints": func(t *testing.T, b *broker, _ *echoGateway) {
		exit := b.exit(b.request("env"))
		assert.NotRegexp(t, "OPENAI|ANTHROPIC", string(exit.GetStdout()))
		assert.Nil(t, exit.GetUsage())
	},
	"the workflow's variables win": func(t *testing.T, b *broker, _ *echoGateway) {
		b.sandbox.Env = map[string]string{"OPENAI_API_KEY": "run"}
		request := b.withModels(`echo $OPENAI_API_KEY $ANTHROPIC_BASE_URL ${#ANTHROPIC_API_KEY}`)
		request.Command.Env = map[string]string{"ANTHROPIC_BASE_URL": "step"}
		assert.Equal(t, "run step 26\n", string(b.exit(request).GetStdout()))
	},
	"a token and its port end with their command": func(t *testing.T, b *broker, gateway *echoGateway) {
		b.exit(b.withModels(`echo $OPENAI_API_KEY > key; echo $OPENAI_BASE_URL > url`))
		assert.Contains(t, string(b.exit(b.request(withClient(`OPENAI_BASE_URL=$(cat url) OPENAI_API_KEY=$(cat key) chat late`))).GetStderr()), "refused")
		assert.Contains(t, string(b.exit(b.withModels(`OPENAI_API_KEY=$(cat key) chat late`)).GetStdout()), "401 Unauthorized")
		assert.Empty(t, gateway.requests)
	},
	"a call in flight is cancelled when its command ends": func(t *testing.T, b *broker, gateway *echoGateway) {
		exit := b.exit(b.withModels(`chat one; mkfifo reply; chat hold > reply & exec 4< reply; read -r <&4; cat <&4 > /dev/null &`))
		assertUsage(t, 1, exit.GetUsage())
		<-gateway.cancelled
	},
	"a command that fails still reports its usage": func(t *testing.T, b *broker, gateway *echoGateway) {
		slow := b.withModels("chat one; chat hold")
		slow.Command.Timeout = durationpb.New(2 * time.Second)
		for code, request := range map[string]*brokerv1.RunCommandRequest{"timeout": slow, "too_large": b.withModels("chat one; yes")} {
			reply, err := b.send(request)
			require.NoError(t, err)
			assert.Equal(t, code, reply.GetFailure().GetError().GetCode())
			assertUsage(t, 1, reply.GetFailure().GetUsage())
		}
		<-gateway.cancelled
	},
	"a sandbox that starts again has the endpoints again": func(t *testing.T, b *broker, _ *echoGateway) {
		assertUsage(t, 1, b.exit(b.withModels("chat one")).GetUsage())
		b.stop()
		b.start()
		b.sandbox.Used = true
		assertUsage(t, 1, b.exit(b.withModels("chat two")).GetUsage())
	},
}

var runCaller = &gatewayv1.Caller{Tenant: auth.DefaultTenant, RunId: runID, Step: "step", Models: []string{"local/*"}}

// withClient has bash run a script with an HTTP client, so that the tests need no other program.
func withClient(script string) string {
	return fmt.Sprintf(`exec bash -c '%s'`, strings.ReplaceAll(`
post() {
	local rest=${1#http://}; local address=${rest%%/*}
	exec 3<> "/dev/tcp/${address%:*}/${address#*:}" || return
	printf 'POST /%s HTTP/1.0\r\n%s\r\nContent-Length: %d\r\n\r\n%s' "${rest#*/}" "$2" ${#3} "$3" >&3
	cat <&3
}
chat() { post "$OPENAI_BASE_URL/chat/completions" "Authorization: Bearer $OPENAI_API_KEY" "$1"; }
`+script, "'", `'\''`))
}

func (b *broker) withModels(script string) *brokerv1.RunCommandRequest {
	request := b.request(withClient(script))
	request.Command.ModelCaller = runCaller
	return request
}

func usageOf(calls int64) *corev1.Usage {
	return &corev1.Usage{InputTokens: 10 * calls, OutputTokens: 5 * calls, CacheReadTokens: 3 * calls, CacheWriteTokens: 2 * calls, CostUsd: float64(calls) / 4}
}

func assertUsage(t *testing.T, calls int64, usage *corev1.Usage) {
	t.Helper()
	assert.True(t, proto.Equal(usageOf(calls), usage), "%v is not the usage of %d calls", usage, calls)
}

// echoGateway stands in for the model-gateway. It answers with the request's body, and never ends
// its answer to "hold".
type echoGateway struct {
	gatewayv1.UnimplementedCompatServiceServer

	requests  chan *gatewayv1.ExchangeRequest
	cancelled chan struct{}
}

func newEchoGateway(b *broker) *echoGateway {
	gateway := &echoGateway{requests: make(chan *gatewayv1.ExchangeRequest, 10), cancelled: make(chan struct{}, 10)}
	n := b.Node()
	n.Listener = b.gateway
	meshtest.Go(b.t, func(ctx context.Context) error {
		return n.Serve(ctx, func(server *grpc.Server) { gatewayv1.RegisterCompatServiceServer(server, gateway) })
	})
	return gateway
}

func (g *echoGateway) Exchange(request *gatewayv1.ExchangeRequest, reply gatewayv1.CompatService_ExchangeServer) error {
	g.requests <- request
	if string(request.GetBody()) != "hold" {
		return reply.Send(&gatewayv1.ExchangeResponse{Status: 200, Body: request.GetBody(), Usage: usageOf(1)})
	}
	err := reply.Send(&gatewayv1.ExchangeResponse{Status: 200, Body: request.GetBody()})
	<-reply.Context().Done()
	g.cancelled <- struct{}{}
	return err
}
