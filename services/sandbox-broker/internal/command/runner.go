// Package command runs the commands of runs, each in its run's sandbox.
package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
)

// Runner owns the sandboxes of one broker.
type Runner struct {
	node    *node.Node
	drivers map[string]driver.Driver
	files   *files.Store
	ports   *modelport.Opener
	proxies *proxy.Opener
	pool    pool
}

// NewRunner takes the drivers by name. Its owner must Stop it.
func NewRunner(n *node.Node, drivers map[string]driver.Driver, store *files.Store, ports *modelport.Opener, proxies *proxy.Opener) *Runner {
	return &Runner{node: n, drivers: drivers, files: store, ports: ports, proxies: proxies, pool: pool{slots: map[driver.ID]*slot{}}}
}

// Run makes one attempt at a command. An error means that the outcome is unknown.
func (r *Runner) Run(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	ticket := request.GetTicket()
	id := driver.ID{Tenant: ticket.GetTenant(), Name: ticket.GetRunId()}
	live := delta.NewPublisher(r.node.JetStream.Conn(), ticket)
	defer live.Close()
	stdout, stderr := newCaptures(r.node.Config.Limits.StepOutput, live)
	command := toCommand(request.GetCommand())
	command.Stdout, command.Stderr = stdout, stderr

	var meter modelport.Meter
	var exit *brokerv1.Exit
	var refusals []*eventv1.SandboxRefused
	err := r.Use(ctx, id, request.GetSandbox(), func(s *Session) (err error) {
		exit, err = s.run(ctx, command, request.GetCommand().GetModelCaller(), &meter)
		refusals = s.refusals()
		return err
	})
	if err == nil {
		exit.Stdout, exit.Stderr, exit.Usage = stdout.kept, stderr.kept, meter.Total()
		return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Exit{Exit: exit}, Refusals: refusals}, nil
	}
	failure, err := r.Failure(ctx, id, err)
	if err != nil {
		return nil, err
	}
	failure.Usage = meter.Total()
	return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Failure{Failure: failure}, Refusals: refusals}, nil
}

// Failure returns what a run is told of an error of Use. An error means that the outcome is unknown.
func (r *Runner) Failure(ctx context.Context, id driver.ID, err error) (*effectv1.Failure, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case diskFull(err):
		return nil, err
	case errors.Is(err, driver.ErrStopped):
		r.node.Log.WarnContext(ctx, "a sandbox stopped under a command", "run", id.Name)
		return nil, err
	}
	failure := toFailure(err)
	if failure.GetError().GetKind() == fault.KindEngine {
		r.node.Log.ErrorContext(ctx, "a command failed through no fault of its own", "run", id.Name, "error", err)
	}
	return failure, nil
}

// exec runs a command, with the model endpoints for as long as it runs if it has a caller.
func (r *Runner) exec(ctx context.Context, sandbox driver.Sandbox, command driver.Command, caller *gatewayv1.Caller, meter *modelport.Meter) (driver.Exit, error) {
	if caller != nil {
		port, err := r.ports.Open(ctx, sandbox, caller, meter)
		if err != nil {
			return driver.Exit{}, err
		}
		defer port.Close()
		env := port.Env()
		maps.Copy(env, command.Env)
		command.Env = env
	}
	return sandbox.Exec(ctx, command)
}

func toCommand(command *brokerv1.Command) driver.Command {
	return driver.Command{
		Interpreter: command.GetInterpreter(), Script: command.GetScript(), Env: command.GetEnv(), Dir: command.GetCwd(),
		Stdin: bytes.NewReader(command.GetStdin()), Timeout: command.GetTimeout().AsDuration(),
	}
}

func toLimits(limits *sandboxv1.Limits) driver.Limits {
	return driver.Limits{Memory: limits.GetMemory(), Pids: int(limits.GetPids()), CPUs: limits.GetCpus(), Disk: limits.GetDisk()}
}

func (r *Runner) driver(name string) (driver.Driver, error) {
	settings := r.node.Config.Sandboxes
	name = cmp.Or(name, settings.Default)
	provider, known := r.drivers[name]
	switch {
	case !known:
		return nil, authorError{fault.Failed, fmt.Errorf("unknown sandbox provider %.80q; %s", name, yamldoc.Hint(name, config.Drivers))}
	case !provider.Capabilities().Isolated && !settings.AllowLocal:
		return nil, authorError{fault.Failed, fmt.Errorf(
			"the sandbox provider %q has no isolation and is turned off; use another, or have the operator set sandboxes.allow_local", name)}
	}
	return provider, nil
}

// Close ends a sandbox and deletes its files, whichever driver has them.
func (r *Runner) Close(ctx context.Context, id driver.ID) error {
	s := r.pool.lock(id)
	defer r.pool.unlock(id, s)
	s.stop()
	r.pool.closed.Store(id, true)
	time.AfterFunc(closedMemory, func() { r.pool.closed.Delete(id) })
	var failures []error
	for _, provider := range r.drivers {
		failures = append(failures, provider.Destroy(ctx, id))
	}
	return errors.Join(failures...)
}

// Stop ends every sandbox's processes, and keeps its files for the next broker.
func (r *Runner) Stop() {
	r.pool.stopAll()
}
