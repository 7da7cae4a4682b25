//go:build linux

package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"syscall"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/subscriber"
)

// Mesh is `runmesh dev` on fresh data, with a client.
type Mesh struct {
	*Process
	API *client.Client
	// URL is that of REST.
	URL, Token string

	address string
	worker  *Process
}

// StartMesh runs a command line that ends in the runmesh program. All that the config leaves out has its default.
func StartMesh(ctx context.Context, config string, program ...string) (m *Mesh, err error) {
	http := FreeAddress()
	m = &Mesh{URL: "http://" + http, Token: "sk-" + rand.Text(), address: FreeAddress()}
	m.Process = &Process{
		Args:  append(program, "dev", "--data", "data", "--http", http, "--grpc", m.address, "--nats", FreeAddress()),
		Files: map[string]string{"runmesh.yaml": config}, Env: []string{"RUNMESH_TOKEN=" + m.Token, "RUNMESH_CPU_PROFILE=" + os.Getenv("RUNMESH_CPU_PROFILE")}, Ready: Answers(m.URL + "/readyz"),
	}
	if err := m.Start(ctx); err != nil {
		return nil, err
	}
	m.API, err = m.Dial()
	return m, err
}

// Dial opens a further connection.
func (m *Mesh) Dial() (*client.Client, error) {
	return client.Dial(m.address, m.Token)
}

// Close removes the mesh and its worker.
func (m *Mesh) Close() {
	_ = m.API.Close()
	if m.worker != nil {
		m.worker.Remove()
	}
	if os.Getenv("RUNMESH_CPU_PROFILE") != "" {
		// Only a clean stop writes the profile.
		m.Stop(syscall.SIGTERM)
	}
	m.Remove()
}

// Worker is the name of the helper Work, and NoopTool declares its tool in a workflow.
const (
	Worker   = "worker"
	NoopTool = "tools: {noop: {worker: bench}}\n"
)

// StartWorker serves NoopTool from a process of its own.
func (m *Mesh) StartWorker(ctx context.Context) (err error) {
	m.worker, err = StartHelper(ctx, Worker, nil, m.address, m.Token)
	return err
}

// Work is the helper that StartWorker needs.
func Work(ctx context.Context, args []string) error {
	c, err := client.Dial(args[0], args[1])
	if err != nil {
		return err
	}
	noop := client.Handle("noop", func(context.Context, client.ToolCall, struct{}) (int, error) { return 0, nil })
	clock := client.Handle("clock", func(context.Context, client.ToolCall, struct{}) (time.Time, error) { return time.Now(), nil })
	return c.Work(ctx, "bench", client.WorkerOptions{Capacity: 1000}, noop, clock)
}

// Run returns once a run has completed.
func (m *Mesh) Run(ctx context.Context, workflow string, input any) error {
	_, err := m.API.StartAndWait(ctx, workflow, client.StartOptions{Input: input}, new(any))
	return err
}

// Settler returns a function that waits until EVENTS and the index have all that was committed before it
// was called. Both follow the journal in order, so it makes one more run and waits for each to have that.
func (m *Mesh) Settler(ctx context.Context) (settle func() error, err error) {
	if _, err := m.API.Register(ctx, "name: marker\nsteps: [{id: mark, set: 0}]"); err != nil {
		return nil, err
	}
	credentials, err := m.API.NATSCredentials(ctx, "marker")
	if err != nil {
		return nil, err
	}
	published, failed := make(chan string, 1), make(chan error, 1)
	go func() {
		failed <- subscriber.Run(ctx, credentials, subscriber.Options{Workflow: "marker", Type: "run.completed"}, func(_ context.Context, e *eventv1.Event) error {
			published <- e.GetRunId()
			return nil
		})
	}()
	return func() error {
		if err := m.Run(ctx, "marker", nil); err != nil {
			return err
		}
		select {
		case err := <-failed:
			return fmt.Errorf("the subscriber stopped: %w", err)
		case id := <-published:
			for run, err := range m.API.Runs(ctx, client.ListOptions{Workflow: "marker", Status: runv1.RunStatus_RUN_STATUS_COMPLETED}) {
				if err != nil || run.GetId() == id {
					return err
				}
			}
			return fmt.Errorf("the index lacks the run %s", id)
		}
	}, nil
}
