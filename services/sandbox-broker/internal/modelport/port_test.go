package modelport

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/local"
)

// gatedGateway stands in for the model-gateway, and answers no call until its gate is closed.
type gatedGateway struct {
	gatewayv1.UnimplementedCompatServiceServer

	gate, arrived chan struct{}
	inFlight      atomic.Int64
	crowded       atomic.Bool
	stop          func()
}

func (g *gatedGateway) Exchange(_ *gatewayv1.ExchangeRequest, reply gatewayv1.CompatService_ExchangeServer) error {
	if g.inFlight.Add(1) > mostCalls {
		g.crowded.Store(true)
	}
	g.arrived <- struct{}{}
	<-g.gate
	g.inFlight.Add(-1)
	return reply.Send(&gatewayv1.ExchangeResponse{Status: http.StatusOK, Usage: &corev1.Usage{InputTokens: 1}})
}

func open(t *testing.T) (*Port, *gatedGateway) {
	n := meshtest.New(t).Node()
	n.Config.Limits.ModelRequest = units.KiB
	gateway := &gatedGateway{gate: make(chan struct{}), arrived: make(chan struct{}, 1000)}
	gateway.stop = meshtest.Go(t, func(ctx context.Context) error {
		return n.Serve(ctx, func(server *grpc.Server) { gatewayv1.RegisterCompatServiceServer(server, gateway) })
	})
	opener := NewOpener(n, gatewayv1.NewCompatServiceClient(meshtest.Dial(t, n.Listener)))
	port, err := opener.Open(t.Context(), drivertest.Start(t, local.New(t.TempDir())), &gatewayv1.Caller{Tenant: "acme"}, new(Meter))
	require.NoError(t, err)
	t.Cleanup(port.Close)
	return port, gateway
}

// post returns the reply's status line and body.
func post(t *testing.T, port *Port, path, token string, body io.Reader) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, port.url+path, body)
	if !assert.NoError(t, err) {
		return ""
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if !assert.NoError(t, err) {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

func TestCallsPastTheLimitWaitTheirTurn(t *testing.T) {
	port, gateway := open(t)
	var calls sync.WaitGroup
	for range 3 * mostCalls {
		calls.Go(func() {
			assert.Equal(t, "200 OK ", post(t, port, modelhttp.ChatPath, port.token, strings.NewReader("{}")))
		})
	}
	for range mostCalls {
		<-gateway.arrived
	}
	close(gateway.gate)
	calls.Wait()
	port.Close()
	assert.False(t, gateway.crowded.Load())
	assert.EqualValues(t, 3*mostCalls, port.meter.Take().GetInputTokens())
	assert.True(t, port.share.room.free.TryAcquire(shares*port.share.room.share), "the calls gave their room back")
}

func TestBadRequestsNeverReachTheGateway(t *testing.T) {
	port, gateway := open(t)
	large := strings.Repeat("x", 2*mostHeaderBytes)
	assert.Regexp(t, "^401 .*OPENAI_API_KEY", post(t, port, modelhttp.ChatPath, "", nil))
	assert.Regexp(t, "^401 ", post(t, port, modelhttp.MessagesPath, meshtest.Token, nil))
	assert.Regexp(t, "^404 .*no route.*/v1/runs", post(t, port, "/v1/runs", port.token, nil))
	assert.Regexp(t, "^431 ", post(t, port, modelhttp.ChatPath, large, nil))
	assert.Regexp(t, "^413 .*limits.model_request", post(t, port, modelhttp.ChatPath, port.token, strings.NewReader(large)))
	assert.Regexp(t, "^413 ", post(t, port, modelhttp.ChatPath, port.token, io.MultiReader(strings.NewReader(large))))
	assert.Empty(t, gateway.arrived)
}

func TestOnlyAnsweredCallsCountTowardTheLimit(t *testing.T) {
	port, gateway := open(t)
	close(gateway.gate)
	port.meter.Limit(1)
	assert.Regexp(t, "^413 ", post(t, port, modelhttp.ChatPath, port.token, strings.NewReader(strings.Repeat("x", 2000))))
	assert.Regexp(t, "^200 ", post(t, port, modelhttp.ChatPath, port.token, nil))
	assert.Regexp(t, "^200 ", post(t, port, modelhttp.CountTokensPath, port.token, nil))
	assert.False(t, port.meter.OutOfCalls())
	assert.Regexp(t, "^400 .*max_turns", post(t, port, modelhttp.MessagesPath, port.token, strings.NewReader("{}")))
	assert.True(t, port.meter.OutOfCalls())
	assert.Len(t, gateway.arrived, 2)
}

func TestAGatewayThatIsAwayGives503(t *testing.T) {
	port, gateway := open(t)
	gateway.stop()
	assert.Regexp(t, "^503 ", post(t, port, modelhttp.ChatPath, port.token, nil))
}

func TestClosingDropsClientsThatStall(t *testing.T) {
	port, _ := open(t)
	var conns []net.Conn
	for range mostCalls + 1 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(port.url, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "POST "+modelhttp.ChatPath+" HTTP/1.0\r\nAuthorization: Bearer "+port.token+"\r\nContent-Length: 9\r\n\r\n{")
		require.NoError(t, err)
		conns = append(conns, conn)
	}
	port.Close()
	for _, conn := range conns {
		answer, _ := io.ReadAll(conn)
		assert.Empty(t, answer)
	}
	assert.True(t, port.share.free.TryAcquire(port.share.room.share))
}
