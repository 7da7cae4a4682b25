// Package command runs the commands of runs, each in its run's sandbox.
package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
)

// Runner owns the sandboxes of one broker.
type Runner struct {
	node    *node.Node
	drivers map[string]driver.Driver
	files   *files.Store
	ports   *modelport.Opener
	pool    pool
}

// NewRunner takes the drivers by name. Its owner must Stop it.
func NewRunner(n *node.Node, drivers map[string]driver.Driver, store *files.Store, ports *modelport.Opener) *Runner {
	return &Runner{node: n, drivers: drivers, files: store, ports: ports, pool: pool{slots: map[driver.ID]*slot{}}}
}

// Run makes one attempt at a command. An error means that the outcome is unknown.
func (r *Runner) Run(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	var meter modelport.Meter
	exit, err := r.attempt(ctx, request, &meter)
	switch {
	case err == nil:
		exit.Usage = meter.Total()
		return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Exit{Exit: exit}}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case diskFull(err):
		return nil, err
	case errors.Is(err, driver.ErrStopped):
		r.node.Log.WarnContext(ctx, "a sandbox stopped under a command", "run", request.GetTicket().GetRunId())
		return nil, err
	}
	failure := toFailure(err)
	failure.Usage = meter.Total()
	if failure.GetError().GetKind() == fault.KindEngine {
		r.node.Log.ErrorContext(ctx, "a command failed through no fault of its own", "run", request.GetTicket().GetRunId(), "error", err)
	}
	return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Failure{Failure: failure}}, nil
}

func (r *Runner) attempt(ctx context.Context, request *brokerv1.RunCommandRequest, meter *modelport.Meter) (*brokerv1.Exit, error) {
	ticket := request.GetTicket()
	id := driver.ID{Tenant: ticket.GetTenant(), Name: ticket.GetRunId()}
	provider, err := r.driver(request.GetSandbox().GetProvider())
	if err != nil {
		return nil, err
	}
	exit, err := r.execute(ctx, id, provider, request, meter)
	if diskFull(err) {
		r.awaitRoom(ctx, id, provider, err)
	}
	return exit, err
}

func (r *Runner) execute(ctx context.Context, id driver.ID, provider driver.Driver, request *brokerv1.RunCommandRequest, meter *modelport.Meter) (*brokerv1.Exit, error) {
	open, err := r.pool.lease(ctx, provider, id, request.GetSandbox().GetUsed())
	if err != nil {
		return nil, err
	}
	defer r.pool.release(id, open)
	if err := provider.CheckRoom(0); err != nil {
		return nil, err
	}
	if err := r.untilStored(ctx, id, func() error { return r.attach(ctx, open, id.Tenant, request.GetSandbox().GetAttachments()) }); err != nil {
		return nil, open.blame(err)
	}

	live := delta.NewPublisher(r.node.JetStream.Conn(), request.GetTicket())
	defer live.Close()
	stdout, stderr := newCaptures(r.node.Config.Limits.StepOutput, live)
	command := toCommand(request)
	command.Stdout, command.Stderr = stdout, stderr
	exit, err := r.exec(ctx, open, command, request.GetCommand().GetModelCaller(), meter)
	if errors.Is(err, driver.ErrTimeout) {
		err = authorError{fault.Timeout, fmt.Errorf("the command did not end within its time-out of %s", command.Timeout)}
	}
	if errors.As(err, new(authorError)) {
		// A run can go on after a command was killed at a limit, with the files that it left.
		return nil, open.blame(cmp.Or(open.sync(ctx), err))
	} else if err != nil {
		return nil, open.blame(err)
	}
	// What this leaves behind is cleared when the sandbox next starts, or with it.
	defer func() { _ = open.RemoveAll(context.WithoutCancel(ctx), exit.Output) }()

	if err := open.sync(ctx); err != nil {
		return nil, open.blame(err)
	}
	attachments, err := r.collect(ctx, open, id, exit.Output)
	if err != nil {
		return nil, open.blame(err)
	}
	return &brokerv1.Exit{Code: int32(exit.Code), Stdout: stdout.kept, Stderr: stderr.kept, Attachments: attachments}, nil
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

func toCommand(request *brokerv1.RunCommandRequest) driver.Command {
	command := request.GetCommand()
	env := map[string]string{}
	maps.Copy(env, request.GetSandbox().GetEnv())
	maps.Copy(env, command.GetEnv())
	return driver.Command{
		Interpreter: command.GetInterpreter(), Script: command.GetScript(), Env: env, Dir: command.GetCwd(),
		Stdin: bytes.NewReader(command.GetStdin()), Timeout: command.GetTimeout().AsDuration(),
	}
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
