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

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// Runner owns the sandboxes of one broker.
type Runner struct {
	node    *node.Node
	drivers map[string]driver.Driver
	files   *files.Store
	pool    pool
}

// NewRunner takes the drivers by name. Its owner must Stop it.
func NewRunner(n *node.Node, drivers map[string]driver.Driver, store *files.Store) *Runner {
	return &Runner{node: n, drivers: drivers, files: store, pool: pool{slots: map[driver.ID]*slot{}}}
}

// Run makes one attempt at a command. An error means that the outcome is unknown.
func (r *Runner) Run(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	exit, err := r.attempt(ctx, request)
	switch {
	case err == nil:
		return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Exit{Exit: exit}}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, driver.ErrStopped):
		r.node.Log.WarnContext(ctx, "a sandbox stopped under a command", "run", request.GetTicket().GetRunId())
		return nil, err
	}
	failure := toFailure(err)
	if failure.GetError().GetKind() == fault.KindEngine {
		r.node.Log.ErrorContext(ctx, "a command failed through no fault of its own", "run", request.GetTicket().GetRunId(), "error", err)
	}
	return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Failure{Failure: failure}}, nil
}

func (r *Runner) attempt(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.Exit, error) {
	ticket := request.GetTicket()
	id := driver.ID{Tenant: ticket.GetTenant(), Name: ticket.GetRunId()}
	open, err := r.open(ctx, id, request.GetSandbox())
	if err != nil {
		return nil, err
	}

	live := delta.NewPublisher(r.node.JetStream.Conn(), ticket)
	defer live.Close()
	stdout, stderr := newCaptures(r.node.Config.Limits.StepOutput, live)
	command := toCommand(request)
	command.Stdout, command.Stderr = stdout, stderr
	exit, err := open.Exec(ctx, command)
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
	attachments, err := r.collect(ctx, open, id.Tenant, exit.Output)
	if err != nil {
		return nil, open.blame(err)
	}
	return &brokerv1.Exit{Code: int32(exit.Code), Stdout: stdout.kept, Stderr: stderr.kept, Attachments: attachments}, nil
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

// lease is one command's use of a sandbox.
type lease struct {
	driver.Sandbox
	slot *slot
	// since is the slot's synced from before the command. A sync by another command meanwhile
	// may have passed over a file that this one was still writing.
	since time.Time
}

// open returns a run's sandbox, running and with its attachments in place.
func (r *Runner) open(ctx context.Context, id driver.ID, wanted *brokerv1.Sandbox) (lease, error) {
	provider, err := r.driver(wanted.GetProvider())
	if err != nil {
		return lease{}, err
	}
	s := r.pool.lock(id)
	defer r.pool.unlock(id, s)
	if err := s.start(ctx, provider, id, wanted.GetUsed()); err != nil {
		return lease{}, err
	}
	open := lease{s.sandbox, s, s.synced}
	if err := r.attach(ctx, s, id.Tenant, wanted.GetAttachments()); err != nil {
		return lease{}, open.blame(err)
	}
	return open, nil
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

func (l lease) sync(ctx context.Context) error {
	start := time.Now()
	if err := l.Sync(ctx, l.since); err != nil {
		return fmt.Errorf("syncing the command's files: %w", err)
	}
	l.slot.mu.Lock()
	defer l.slot.mu.Unlock()
	if l.slot.sandbox == l.Sandbox {
		l.slot.synced = start
	}
	return nil
}

// blame puts an error down to the sandbox's end, if that came first.
func (l lease) blame(err error) error {
	if errors.Is(err, driver.ErrStopped) || l.Stopped() {
		// A sandbox takes a moment to die, and the command's repeat must not find it dying.
		l.Stop()
		return driver.ErrStopped
	}
	return err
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
