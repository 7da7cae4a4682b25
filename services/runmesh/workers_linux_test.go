package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// The default of on_interrupt would ask about any call whose outcome was lost, and the run would not end.
const chargingWorkflow = `
name: charges
tools: {charge: {worker: billing}}
steps:
  - id: charges
    map: ${{ input.accounts }}
    concurrency: 40
    do: [{id: charge, tool: charge, with: {account: "${{ item }}"}}]
output: ${{ steps.charges }}
`

// TestWorkersOutliveSIGKILLOfTheirServers kills each service under a load of quick calls, so that
// calls are caught at every stage, while one slow call goes on throughout.
func TestWorkersOutliveSIGKILLOfTheirServers(t *testing.T) {
	u := newUser(t)
	processes := startProcesses(u, "")
	c, err := client.Dial(processes.addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()

	accounts := make([]int, 200)
	for i := range accounts {
		accounts[i] = i
	}
	victims := []string{mesh.Scheduler, mesh.APIGateway}
	const callsBetweenKills = 60
	var charged sync.Map
	progress, killed := make(chan struct{}, len(accounts)), make(chan struct{})
	charge := client.Handle("charge", func(ctx context.Context, _ client.ToolCall, in struct{ Account int }) (int, error) {
		if _, twice := charged.LoadOrStore(in.Account, true); !assert.False(t, twice, "account %d was charged twice", in.Account) {
			return in.Account, nil
		}
		if progress <- struct{}{}; in.Account == 0 {
			select {
			case <-killed:
			case <-ctx.Done():
			}
		}
		return in.Account, ctx.Err()
	})
	for range 2 {
		options := client.WorkerOptions{Capacity: 4, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
		meshtest.Go(t, func(ctx context.Context) error { return c.Work(ctx, "billing", options, charge) })
	}

	_, err = c.Register(ctx, chargingWorkflow)
	require.NoError(t, err)
	run, err := c.Start(ctx, "charges", client.StartOptions{Input: map[string]any{"accounts": accounts}})
	require.NoError(t, err)
	for _, service := range victims {
		for range callsBetweenKills {
			select {
			case <-progress:
			case <-ctx.Done():
				require.FailNow(t, "the calls stopped coming")
			}
		}
		processes.killAndRestart(service)
	}
	close(killed)

	run, err = c.Wait(ctx, run.GetId())
	require.NoError(t, err)
	want, _ := json.Marshal(accounts)
	assert.Equal(t, string(want), run.GetOutput().GetText(), "%v", run.GetError())
}

func TestTheExampleWorker(t *testing.T) {
	u := newUser(t)
	example, err := filepath.Abs("../../examples/go-worker")
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "go-worker")
	meshtest.Build(t, example, program)

	grpcAddress, httpAddress := reserve(t), reserve(t)
	u.env = append(u.env, "RUNMESH_TOKEN="+meshtest.Token, "RUNMESH_ADDR="+grpcAddress)
	developer := *u
	developer.self = program
	worker := developer.start()
	worker.await("cannot reach the server")
	u.start("dev", "--grpc", grpcAddress, "--http", httpAddress, "--nats", freePort).await("is ready")
	worker.await("is connected")

	ran := u.runmesh(0, "run", filepath.Join(example, "workflow.yaml"), "--input", `{"texts": ["to be or not to be", "so be it"]}`)
	assert.JSONEq(t, `[{"words": 6, "distinct": 4}, {"words": 3, "distinct": 3}]`, ran.stdout)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+httpAddress+"/v1/queues", http.NoBody)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+meshtest.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Regexp(t, `"queue": ?"text", ?"capacity": ?4`, string(body))

	worker.interrupt()
	worker.end(0)
}
