package main

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func TestOutGetsAWorkersFilesLaterToo(t *testing.T) {
	u := newUser(t)
	address := reserve(t)
	u.env = append(u.env, "RUNMESH_TOKEN="+meshtest.Token, "RUNMESH_ADDR="+address)
	u.start("dev", "--grpc", address, "--http", freePort, "--nats", freePort).await("is ready")
	mesh, err := client.Dial(address, meshtest.Token)
	require.NoError(t, err)
	defer mesh.Close()

	var worker sync.WaitGroup
	defer worker.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	write := func(ctx context.Context, call client.ToolCall, in struct{ Text string }) (client.Attachment, error) {
		return call.Attach(ctx, "page.txt", strings.NewReader(in.Text))
	}
	worker.Go(func() { _ = mesh.Work(ctx, "pages", client.WorkerOptions{}, client.Handle("write", write)) })

	u.write("w.yaml", `
name: w
tools: {write: {description: Writes., worker: pages}}
steps: [{id: a, tool: write, with: {text: one}}, {id: b, tool: write, with: {text: two}}]
`)
	id := u.start("run", "w.yaml").await(`run (run_\w+) of w started`)
	u.runmesh(0, "runs", "watch", id, "--out", "deep/out")
	assert.Equal(t, []string{"one", "two"}, []string{u.read("deep/out/page.txt"), u.read("deep/out/page-2.txt")})
}
