// Package command runs commands in sandboxes, which it starts, saves and stops.
package command

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/compare"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
)

// Parts are what a Runner works with.
type Parts struct {
	Node *node.Node
	// Drivers has those that are set up, by name.
	Drivers   map[string]driver.Driver
	Files     *files.Store
	Snapshots *snapshot.Catalog
	Ports     *modelport.Opener
	Proxies   *proxy.Opener
	Views     compare.Source
	// PrepareDesktop gives a sandbox its screen, and returns the variables by which commands find that.
	PrepareDesktop func(context.Context, *Session) (map[string]string, error)
}

// Runner owns the sandboxes of one broker.
type Runner struct {
	Parts
	Dialogues dialogue.Hub
	pool      pool
	quotas    quotas
}

// NewRunner returns one that its owner must Stop.
func NewRunner(parts Parts) *Runner {
	return &Runner{
		Parts: parts, pool: pool{slots: map[driver.ID]*slot{}},
		quotas: quotas{most: parts.Node.Config.Sandboxes.Quotas, running: map[string]int{}, vacancy: make(chan struct{})},
	}
}

// Run makes one attempt at a command. An error means that the outcome is unknown.
func (r *Runner) Run(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	ticket := request.GetTicket()
	id := IDOf(ticket.GetTenant(), ticket.GetRunId(), request.GetSandbox().GetName())
	live := delta.NewPublisher(r.Node.JetStream.Conn(), ticket)
	defer live.Close()
	stdout, stderr := newCaptures(r.Node.Config.Limits.StepOutput, live)
	command := toCommand(request.GetCommand())
	command.Stdout, command.Stderr = stdout, stderr

	var meter modelport.Meter
	var exit *brokerv1.Exit
	trace, err := r.Change(ctx, id, request.GetSandbox(), func(s *Session) (err error) {
		if request.GetCommand().GetDialogue() != nil {
			exit, err = s.talk(ctx, request, command, live, &meter)
		} else {
			exit, err = s.run(ctx, command, request.GetCommand().GetModelCaller(), &meter)
		}
		return err
	})
	reply := &brokerv1.RunCommandResponse{Refusals: trace.Refusals, Checkpoint: trace.Checkpoint}
	if err == nil {
		exit.Stdout, exit.Stderr, exit.Usage = stdout.kept, stderr.kept, meter.Take()
		reply.Result = &brokerv1.RunCommandResponse_Exit{Exit: exit}
		return reply, nil
	}
	failure, err := r.Failure(ctx, id, err)
	if err != nil {
		return nil, err
	}
	failure.Usage, reply.Result = meter.Take(), &brokerv1.RunCommandResponse_Failure{Failure: failure}
	return reply, nil
}

// Failure returns what a run is told of an error of Use. An error means that the outcome is unknown.
func (r *Runner) Failure(ctx context.Context, id driver.ID, err error) (*effectv1.Failure, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case diskFull(err), errors.As(err, new(files.StorageError)):
		return nil, err
	case errors.Is(err, driver.ErrStopped):
		r.Node.Log.WarnContext(ctx, "a sandbox stopped under a command", "run", id.Name)
		return nil, err
	}
	failure := toFailure(err)
	if failure.GetError().GetKind() == fault.KindEngine {
		r.Node.Log.ErrorContext(ctx, "a command failed through no fault of its own", "run", id.Name, "error", err)
	}
	return failure, nil
}

// exec runs a command, with the model endpoints for as long as it runs if it has a caller.
func (r *Runner) exec(ctx context.Context, sandbox driver.Sandbox, command driver.Command, caller *gatewayv1.Caller, meter *modelport.Meter) (driver.Exit, error) {
	if caller != nil {
		port, err := r.Ports.Open(ctx, sandbox, caller, meter)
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

// InShell gives the default interpreter to a command that names none.
func InShell(command driver.Command) driver.Command {
	if len(command.Interpreter) == 0 {
		command.Interpreter = []string{"sh", "-e"}
	}
	return command
}

func toCommand(command *brokerv1.Command) driver.Command {
	return driver.Command{
		Interpreter: command.GetInterpreter(), Script: command.GetScript(), Env: command.GetEnv(), Dir: command.GetCwd(),
		Stdin: bytes.NewReader(command.GetStdin()), Timeout: command.GetTimeout().AsDuration(),
	}
}

// Close ends a sandbox and deletes its files. The provider is named as in a request.
func (r *Runner) Close(ctx context.Context, id driver.ID, provider string) error {
	s := r.pool.lock(id)
	defer r.pool.unlock(s)
	s.stop()
	r.pool.closed.Store(id, true)
	time.AfterFunc(closedMemory, func() { r.pool.closed.Delete(id) })
	if owner := r.Drivers[r.providerName(provider)]; owner != nil {
		return owner.Destroy(ctx, id)
	}
	return nil
}

// Stop ends every sandbox's processes, and keeps its files for the next broker.
func (r *Runner) Stop() {
	r.pool.stopAll()
}
