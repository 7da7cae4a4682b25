// Package scheduler is the service that decides what each run does next, and journals it.
package scheduler

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"

	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/api"
	"github.com/runmesh/runmesh/services/scheduler/internal/catalog"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
	"github.com/runmesh/runmesh/services/scheduler/internal/wake"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// takeover is how long the runs of a scheduler that has died wait for another.
const takeover = 3 * time.Second

// Config is what a scheduler runs with.
type Config struct {
	Node *node.Node
	// ModelGateway and SandboxBroker are those services' gRPC addresses.
	ModelGateway  string
	SandboxBroker string
	// Selective makes a scheduler that advances only the runs started through it, and the one that
	// Resume names. The others may need another config, and are left for another scheduler.
	Selective bool
	Resume    string
}

// Validate checks a workflow file as registration does. Its error is a *yamldoc.Problems.
func Validate(source string, limits config.Limits) error {
	_, err := workflow.Parse(source, limits)
	return err
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, config Config) error {
	n := config.Node
	// A stop that comes during the start is a clean one, so it does not cut the start short.
	starting := context.WithoutCancel(ctx)
	runs, err := journal.Open(starting, n.JetStream)
	if err != nil {
		return err
	}
	definitions, err := catalog.Open(starting, n.JetStream, n.Config.Limits)
	if err != nil {
		return err
	}
	gateway, err := rpc.Dial(config.ModelGateway)
	if err != nil {
		return err
	}
	defer gateway.Close()
	broker, err := rpc.Dial(config.SandboxBroker)
	if err != nil {
		return err
	}
	defer broker.Close()
	listing, err := index.Open(starting, filepath.Join(n.DataDir, "index.db"), runs)
	if err != nil {
		return err
	}
	defer listing.Close()

	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	answering, answered := context.WithCancel(starting)
	defer answered()
	tasks.Go(func() { n.KeepRunning(answering, "index", listing.Follow) })
	admit := drive(ctx, &tasks, config, runner.Config{
		Journal: runs, Definition: definitions.Definition, Limits: n.Config.Limits, Log: n.Log,
		Dispatcher: &dispatch.Dispatcher{Gateway: gateway, Broker: broker, Token: n.Keys.ServiceToken()},
	})
	admit(config.Resume)
	return n.Serve(ctx, func(server *grpc.Server) {
		workflowv1.RegisterWorkflowServiceServer(server, &api.Workflows{Catalog: definitions, Room: n.Room})
		runv1.RegisterRunServiceServer(server, &api.Runs{
			Journal: runs, Catalog: definitions, Index: listing, Files: filev1.NewFileServiceClient(broker),
			Limits: n.Config.Limits, Room: n.Room, Serving: ctx, Starting: admit,
		})
	})
}

// drive starts a task that advances runs until ctx ends, and then commits the results of the calls
// in flight. It returns the function that has a selective scheduler take on a run.
func drive(ctx context.Context, tasks *sync.WaitGroup, config Config, work runner.Config) (admit func(run string)) {
	n := config.Node
	draining, drained := n.Draining(ctx)
	wakes := wake.NewSource(n.JetStream, wake.Options{Patience: takeover, Ownership: takeover})
	work.Arm = wakes.Arm
	r := runner.New(draining, work)

	handle := func(w *wake.Wake) { r.Wake(w.Tenant, w.Run, w.Commit, w) }
	gate := wake.NewGate(handle)
	admit = func(string) {}
	if config.Selective {
		handle, admit = gate.Handle, gate.Admit
	}
	tasks.Go(func() { wakes.KeepAlive(draining) })
	tasks.Go(func() {
		defer drained()
		n.KeepRunning(ctx, "wakes", func(ctx context.Context) error { return wakes.Deliver(ctx, handle) })
		gate.Close()
		r.Drain()
	})
	return admit
}
