package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

const loopbackTools = "egress: {allow_private: [127.0.0.1/32]}\n"

func mustRegister(t *testing.T, c *client.Client, format string, args ...any) {
	_, err := c.Register(t.Context(), fmt.Sprintf(format, args...))
	require.NoError(t, err)
}

// TestACancellationStopsWhatIsInFlightThoughTheSchedulerIsKilled kills the scheduler as soon as it
// has acknowledged the cancellation.
func TestACancellationStopsWhatIsInFlightThoughTheSchedulerIsKilled(t *testing.T) {
	u := newUser(t)
	called, hungUp := make(chan struct{}), make(chan struct{})
	tool := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		close(called)
		<-r.Context().Done()
		close(hungUp)
	}))
	t.Cleanup(tool.Close)
	t.Cleanup(tool.CloseClientConnections)
	processes := startProcesses(u, loopbackTools)
	c, err := client.Dial(processes.addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	defer c.Close()

	mustRegister(t, c, "name: child\ntools: {hang: {http: {url: %q}}}\nsteps: [{id: call, tool: hang}]", tool.URL)
	mustRegister(t, c, `
name: parent
steps:
  - {id: child, workflow: child}
  - {id: command, needs: [], run: "echo $$ > pid; echo begun; sleep 1000"}
finally:
  - {id: gone, run: "while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done"}
`)
	run, err := c.Start(t.Context(), "parent", client.StartOptions{})
	require.NoError(t, err)
	for event, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{}) {
		if require.NoError(t, err); event.GetType() == "delta.stdout" {
			break
		}
	}
	<-called

	conn, err := rpc.Dial(processes.addresses[mesh.Scheduler], meshtest.Identity.Client(mesh.Scheduler))
	require.NoError(t, err)
	defer conn.Close()
	_, err = runv1.NewRunServiceClient(conn).CancelRun(meshtest.AsOperator(t.Context()), &runv1.CancelRunRequest{Id: run.GetId()}, grpc.WaitForReady(true))
	require.NoError(t, err)
	processes.killAndRestart(mesh.Scheduler)

	<-hungUp
	var steps []string
	for event, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{}) {
		require.NoError(t, err)
		if kind := event.GetType(); kind == "step.completed" || strings.HasSuffix(kind, ".cancelled") {
			steps = append(steps, kind+" "+event.GetStep())
		}
	}
	assert.Equal(t, []string{"step.cancelled child", "step.cancelled command", "step.completed finally.gone", "run.cancelled "}, steps)
}

// TestChildRunsKeepToTheirLimitThroughACrash has the tool hang from its tenth call on, until every
// slot is in a call, and then kills the whole mesh.
func TestChildRunsKeepToTheirLimitThroughACrash(t *testing.T) {
	const children, answered, limit = 30, 10, 3
	u := newUser(t)
	var calls, crashed atomic.Int32
	hanging := make(chan struct{}, children)
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) > answered && crashed.Load() == 0 {
			hanging <- struct{}{}
			<-r.Context().Done()
		}
		_, _ = fmt.Fprint(w, r.URL.Query().Get("n"))
	}))
	t.Cleanup(tool.Close)
	t.Cleanup(tool.CloseClientConnections)
	u.write("runmesh.yaml", loopbackTools)
	args, c := dev(u)
	server := u.start(args...)
	server.await("is ready")
	mustRegister(t, c, `
name: child
concurrency: {limit: %d}
tools: {echo: {http: {url: %q, method: GET}}}
steps: [{id: call, tool: echo, with: {n: "${{ input }}"}}]
output: ${{ steps.call }}
`, limit, tool.URL)
	mustRegister(t, c, `
name: parent
steps: [{id: each, map: "${{ lists.range(%d) }}", concurrency: %[1]d, do: [{id: child, workflow: child, with: "${{ item }}"}]}]
output: ${{ steps.each == lists.range(%[1]d) }}
`, children)
	run, err := c.Start(t.Context(), "parent", client.StartOptions{})
	require.NoError(t, err)

	for range limit {
		<-hanging
	}
	require.NoError(t, server.command.Process.Kill())
	server.end(-1)
	assert.Equal(t, int32(answered+limit), calls.Load(), "only the runs with a slot may call")
	crashed.Store(1)
	u.start(args...).await("is ready")

	run, err = c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	assert.Equal(t, "true", run.GetOutput().GetText(), run.GetError())
	assert.Equal(t, int32(children+limit), calls.Load(), "only the calls that were cut off are repeated")
}
