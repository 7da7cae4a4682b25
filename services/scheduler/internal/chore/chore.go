// Package chore does the effects of a run that are safe to repeat, most of which reach other runs.
package chore

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/conversation"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
	"github.com/runmesh/runmesh/services/scheduler/internal/slots"
)

// Doer does chores. Its fields are set before the first.
type Doer struct {
	Runner        *runner.Runner
	Launcher      *launch.Launcher
	Dispatcher    *dispatch.Dispatcher
	Slots         *slots.Queues
	Conversations *conversation.Store
	// Enqueue durably offers a call to the workers of its queue.
	Enqueue func(context.Context, machine.Call) error
}

// Do does a chore, and returns a result for its run if that gave one.
func (d *Doer) Do(ctx context.Context, chore machine.Chore) (*machine.Result, error) {
	switch {
	case chore.Child != nil:
		return d.child(ctx, chore.Child)
	case chore.Report != nil:
		return nil, d.apply(ctx, chore.Report.Ticket.GetTenant(), chore.Report.Ticket.GetRunId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
			return s.Record(*chore.Report, now), nil
		})
	case chore.Slot != nil:
		return nil, d.Slots.Do(ctx, chore.Slot)
	case chore.Conversation != nil:
		return nil, d.converse(ctx, chore.Conversation)
	case chore.Enqueue != nil:
		return nil, d.Enqueue(ctx, *chore.Enqueue)
	case chore.Abort != nil:
		d.Dispatcher.Release(ctx, *chore.Abort)
		return nil, nil
	case chore.Park != nil:
		return nil, d.Dispatcher.ParkSandbox(ctx, chore.Park)
	case chore.Snapshot != nil:
		return nil, d.snapshot(ctx, chore.Snapshot, chore.Home)
	default:
		return nil, d.Dispatcher.CloseSandbox(ctx, chore.CloseSandbox)
	}
}

// Grant is a slots.Grant. A run that is done with a conversation may not have stored it yet, so that
// is done here, before its slot goes to a run that will read it.
func (d *Doer) Grant(ctx context.Context, tenant, run string, ticket int64) (bool, error) {
	var taken atomic.Bool
	var unsaved atomic.Pointer[machine.Conversation]
	err := d.apply(ctx, tenant, run, func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		events, holds := s.Grant(ticket, now)
		taken.Store(holds)
		unsaved.Store(s.Unsaved(ticket))
		return events, nil
	})
	if err == nil {
		err = d.save(ctx, unsaved.Load())
	}
	return err == nil && taken.Load(), err
}

// Assign starts an attempt that waits for a worker, and reports whether it was still waiting. If
// so, this scheduler's dispatcher is about to be asked to perform it. After an error it still waits.
func (d *Doer) Assign(ctx context.Context, ticket *effectv1.Ticket, worker string) (bool, error) {
	var started atomic.Bool
	err := d.apply(ctx, ticket.GetTenant(), ticket.GetRunId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		events, err := s.Assign(ticket, worker, now)
		started.Store(slices.ContainsFunc(events, func(e *eventv1.Event) bool { return e.GetToolStarted() != nil }))
		return events, err
	})
	return err == nil && started.Load(), err
}

func (d *Doer) snapshot(ctx context.Context, request *brokerv1.TakeSnapshotRequest, home *machine.Home) error {
	reply, err := d.Dispatcher.TakeSnapshot(ctx, request, home)
	if err != nil {
		return err
	}
	return d.apply(ctx, request.GetTenant(), request.GetRunId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Snapshotted(reply, now), nil
	})
}

// apply gives an input to a run, which may have been deleted.
func (d *Doer) apply(ctx context.Context, tenant, run string, input runner.Input) error {
	if _, err := d.Runner.Apply(ctx, tenant, run, input); status.Code(err) != codes.NotFound {
		return err
	}
	return nil
}

func (d *Doer) child(ctx context.Context, child *machine.Child) (*machine.Result, error) {
	tenant := child.Ticket.GetTenant()
	tail, err := d.Launcher.Journal.Tail(ctx, tenant, child.ID)
	if status.Code(err) == codes.NotFound {
		var failure *effectv1.Failure
		if failure, err = d.start(ctx, child); failure != nil {
			return &machine.Result{Ticket: child.Ticket, Failure: failure}, nil
		}
	}
	if err != nil || child.Cancel == nil || tail != nil && event.Final(tail.GetRun().GetStatus()) {
		return nil, err
	}
	return nil, d.apply(ctx, tenant, child.ID, func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Cancel(child.Cancel, now), nil
	})
}

// start returns a failure when the child can never start, and an error when it may yet.
func (d *Doer) start(ctx context.Context, child *machine.Child) (*effectv1.Failure, error) {
	failure := func(code fault.Code, format string, args ...any) (*effectv1.Failure, error) {
		return &effectv1.Failure{Error: fault.Workflow(code, format, args...)}, nil
	}
	if limit := d.Launcher.Limits.Depth; int(child.Started.GetParent().GetDepth()) > limit {
		return failure(fault.TooLarge, "a child run here would be deeper than the limit of %d (limits.depth)", limit)
	}
	_, err := d.Launcher.Start(ctx, launch.Request{
		Tenant: child.Ticket.GetTenant(), ID: child.ID, Ref: child.Ref, Started: proto.CloneOf(child.Started),
		Unpinned: child.Unpinned, Cancelled: child.Cancel != nil,
	})
	switch code := status.Code(err); {
	case errors.Is(err, journal.ErrConflict):
		return nil, nil
	case code == codes.InvalidArgument:
		return failure(fault.InvalidInput, "%s", status.Convert(err).Message())
	case code == codes.NotFound, code == codes.FailedPrecondition, errors.As(err, new(*machine.Refusal)):
		return failure(fault.Failed, "%s", status.Convert(err).Message())
	default:
		return nil, err
	}
}
