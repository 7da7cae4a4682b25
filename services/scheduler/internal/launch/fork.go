package launch

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// brokerPatience is how long a fork waits for the sandbox-broker to keep its files.
const brokerPatience = 30 * time.Second

// Past is all that a run has done so far.
type Past struct {
	Run        *runv1.Run
	Definition *workflow.Workflow
	Events     []*eventv1.Event
}

// Started returns the run's first event.
func (p *Past) Started() *eventv1.RunStarted {
	return p.Events[0].GetRunStarted()
}

// Read returns a run's past, unless that is over the limit.
func (l *Launcher) Read(ctx context.Context, tenant, run string) (*Past, error) {
	tail, err := l.Journal.Tail(ctx, tenant, run)
	if err != nil {
		return nil, err
	}
	past, size := &Past{Run: tail.GetRun()}, units.Size(0)
	for e, err := range l.Journal.Read(ctx, tail, 0) {
		if err != nil {
			return nil, err
		}
		if size += units.Size(proto.Size(e)); size > l.Limits.History {
			return nil, status.Error(codes.FailedPrecondition, config.TooLarge("the history of the run "+run, "history", l.Limits.History).Error())
		}
		past.Events = append(past.Events, e)
	}
	past.Definition, err = l.Catalog.ForRun(ctx, tenant, past.Run.GetWorkflow(), past.Started())
	return past, err
}

// Fork is Start for a run that begins with the history of another. It has the source's input and model,
// unless the request has others. A child run's fork is at the top, and keeps only the agents that it was lent.
func (l *Launcher) Fork(ctx context.Context, request Request, source *Past, fork *machine.Fork) (*runv1.Run, error) {
	was, started := source.Started(), request.Started
	started.Input, started.Model = cmp.Or(started.GetInput(), was.GetInput()), cmp.Or(started.GetModel(), was.GetModel())
	started.Attachments, started.Snapshot, started.Resumption = was.GetAttachments(), was.Snapshot, was.GetResumption()
	started.Pins, started.Redaction, started.Workspace = was.GetPins(), was.GetRedaction(), was.GetWorkspace()
	if loans := was.GetParent().GetLoans(); len(loans) > 0 {
		started.Parent = &eventv1.Parent{Loans: loans}
	}
	entry := &workflowv1.Workflow{Name: source.Run.GetWorkflow(), Version: was.GetVersion(), Digest: was.GetDigest()}
	if name, _, _ := strings.Cut(request.Ref, "@"); request.Ref != "" {
		if name != entry.GetName() {
			return nil, status.Errorf(codes.InvalidArgument, "the run is of the workflow %s, and can go on only in a version of that, not in %.128q", entry.GetName(), name)
		}
		var err error
		if entry, err = l.resolve(ctx, request); err != nil {
			return nil, err
		}
	}
	state, err := l.prepare(ctx, request, entry)
	if err != nil {
		return nil, err
	}
	return l.fork(ctx, request, state, source, fork)
}

// retriedBy returns the run that a child is to go on from. It is nil if there is none, if that has been
// deleted, or if the parent now asks for something else.
func (l *Launcher) retriedBy(ctx context.Context, request Request) (*Past, error) {
	id := request.Started.GetSource().GetRunId()
	if id == "" {
		return nil, nil
	}
	source, err := l.Read(ctx, request.Tenant, id)
	name, _, _ := strings.Cut(request.Ref, "@")
	switch {
	case status.Code(err) == codes.NotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case source.Run.GetWorkflow() != name || !proto.Equal(source.Started().GetInput(), request.Started.GetInput()):
		return nil, nil
	case !event.Final(source.Run.GetStatus()):
		return nil, status.Errorf(codes.Unavailable, "the child run %s is to be retried, and has not ended yet", id)
	default:
		return source, nil
	}
}

func (l *Launcher) fork(ctx context.Context, request Request, state *machine.State, source *Past, fork *machine.Fork) (*runv1.Run, error) {
	fork.Definition = source.Definition
	events, err := state.Fork(request.Tenant, request.ID, request.Started, source.Events, fork, time.Now())
	if err != nil {
		return nil, err
	}
	if err := l.hold(ctx, request, events); err != nil {
		return nil, err
	}
	run, err := l.store(ctx, request, state, events)
	if err == nil {
		// Until now the holder was no run, so the broker may have taken it for an orphan. Should this
		// fail, the run exists all the same, and the source still holds the files.
		_ = l.hold(context.WithoutCancel(ctx), request, events)
	}
	return run, err
}

// hold keeps the checkpoints that a new run's events name, so that they outlive the source.
func (l *Launcher) hold(ctx context.Context, request Request, events []*eventv1.Event) error {
	held := &brokerv1.HoldCheckpointsRequest{Tenant: request.Tenant, RunId: request.ID}
	for _, e := range events {
		if id := cmp.Or(e.GetSandboxCheckpointed(), e.GetRunStarted().GetOrigin()).GetId(); id != "" {
			held.Ids = append(held.Ids, id)
		}
	}
	if len(held.GetIds()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, l.Token), brokerPatience)
	defer cancel()
	_, err := l.Custody.HoldCheckpoints(ctx, held, grpc.WaitForReady(true))
	if status.Code(err) == codes.DeadlineExceeded {
		return status.Error(codes.Unavailable, "the sandbox's files cannot be kept for the new run, because the sandbox-broker does not answer")
	}
	return err
}
