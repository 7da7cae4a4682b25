package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func assertOverloaded(t *testing.T, err error, key string) {
	t.Helper()
	refusal := status.Convert(err)
	require.Equal(t, codes.ResourceExhausted, refusal.Code(), "%v", err)
	assert.Contains(t, refusal.Message(), key)
	require.Len(t, refusal.Details(), 1)
	assert.Positive(t, refusal.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration())
}

func TestAFloodIsRefusedAndLeavesRoomForAnotherTenant(t *testing.T) {
	var inFlight atomic.Int32
	arrived, free := make(chan struct{}, 1000), make(chan struct{})
	tool := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		inFlight.Add(1)
		arrived <- struct{}{}
		select {
		case <-free:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(tool.Close)
	p := startProcesses(newUser(t), loopbackTools+"capacity: {active_runs: 10, watches: 10, request_bytes: 1MiB}\n")
	flooder, ctx := p.dial(meshtest.Token), meshtest.AsOperator(t.Context())
	key, err := flooder.CreateKey(t.Context(), "calm", keyv1.Role_ROLE_DEVELOPER, client.KeyOptions{Tenant: "calm"})
	require.NoError(t, err)
	calm := p.dial(key.GetToken())
	mustRegister(t, calm, "%s", echoWorkflow)
	mustRegister(t, flooder, "name: w\ntools: {t: {http: {url: %q}}}\nsteps: [{id: hear, wait: {event: go}}, {id: call, tool: t}]", tool.URL)

	// A run that waits holds nothing, so more can be woken at once than there is room for.
	var ids []string
	for range 30 {
		run, err := flooder.Start(t.Context(), "w", client.StartOptions{})
		require.NoError(t, err)
		awaitEvent(t, flooder, run.GetId(), "step.started")
		ids = append(ids, run.GetId())
	}
	for _, id := range ids {
		_, err := flooder.Signal(t.Context(), id, "go", client.SignalOptions{})
		require.NoError(t, err)
	}
	for range 8 {
		<-arrived
	}
	conn, err := rpc.Dial(p.addresses[mesh.APIGateway], nil)
	require.NoError(t, err)
	defer conn.Close()
	runs := runv1.NewRunServiceClient(conn)
	_, err = runs.StartRun(ctx, &runv1.StartRunRequest{Workflow: "w"})
	assertOverloaded(t, err, "capacity.active_runs")

	waits := make(chan error, 9)
	for range cap(waits) {
		go func() {
			_, err := runs.WaitRun(ctx, &runv1.WaitRunRequest{Id: ids[0]})
			waits <- err
		}()
	}
	assertOverloaded(t, <-waits, "capacity.watches")
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_COMPLETED, runToEnd(t, calm, "echo").GetStatus())
	assert.EqualValues(t, 8, inFlight.Load())

	close(free)
	for _, id := range ids {
		run, err := flooder.Wait(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, runv1.RunStatus_RUN_STATUS_COMPLETED, run.GetStatus())
	}

	t.Run("bodies", func(t *testing.T) {
		// The server asks for a body only once it has made room for it.
		announce := func() *http.Response {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.http)
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, err = fmt.Fprintf(conn, "POST /v1/runs HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: 600000\r\n\r\n", meshtest.Token)
			require.NoError(t, err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			return response
		}
		first := announce()
		defer first.Body.Close()
		assert.Equal(t, http.StatusContinue, first.StatusCode)
		second := announce()
		defer second.Body.Close()
		assert.Equal(t, []any{http.StatusTooManyRequests, "1"}, []any{second.StatusCode, second.Header.Get("Retry-After")})

		_, err := runs.StartRun(ctx, &runv1.StartRunRequest{Workflow: "w", Input: &corev1.Json{Text: `"` + strings.Repeat("x", 600_000) + `"`}})
		assertOverloaded(t, err, "capacity.request_bytes")
	})
}
