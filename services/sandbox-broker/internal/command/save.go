package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Trace is what a run's journal keeps of a call that may have changed its sandbox.
type Trace struct {
	// Checkpoint is nil where none are taken.
	Checkpoint *eventv1.SandboxCheckpoint
	Refusals   []*eventv1.SandboxRefused
}

// Change is Use for work that may change files. Whether or not that succeeds, the run goes on with
// them, so they are made durable, as a checkpoint where those are taken.
func (r *Runner) Change(ctx context.Context, id driver.ID, spec *brokerv1.Sandbox, work func(*Session) error) (trace Trace, err error) {
	err = r.Use(ctx, id, spec, func(s *Session) (err error) {
		s.syncsLater = true
		failure := work(s)
		if failure != nil && (ctx.Err() != nil || diskFull(failure) || errors.Is(s.blame(failure), driver.ErrStopped)) {
			return failure
		}
		trace.Refusals = s.Refusals()
		if trace.Checkpoint, err = s.checkpoint(ctx); err != nil {
			return err
		}
		return failure
	})
	return trace, err
}

// checkpoint fails no call for files that cannot be saved. It syncs them, and says so in the checkpoint.
func (s *Session) checkpoint(ctx context.Context) (*eventv1.SandboxCheckpoint, error) {
	if s.order.GetNoCheckpoints() || !s.order.driver.Capabilities().Checkpoints {
		return nil, s.sync(ctx)
	}
	saved, at, err := s.save(ctx)
	taken := &eventv1.SandboxCheckpoint{Provider: s.order.provider, TakeTime: timestamppb.New(at)}
	switch {
	case err == nil:
		taken.Id, taken.Image, taken.Size = saved.State, saved.Image, saved.Size
		taken.Origin = s.origin(ctx)
		return taken, nil
	case ctx.Err() != nil || diskFull(err):
		return nil, err
	}
	s.runner.Node.Log.WarnContext(ctx, "a sandbox's files have no checkpoint", "run", s.order.id.Name, "error", err)
	taken.Error = fault.Workflow(fault.Failed, "%v", err).GetMessage()
	return taken, s.sync(ctx)
}

// origin returns the state of the snapshot that the sandbox began with, until its run has a checkpoint. The
// name of a snapshot may come to stand for other files, and a fork is to have these.
func (s *Session) origin(ctx context.Context) string {
	if o := s.order; o.GetFrom() != "" && o.GetCheckpoint().GetId() == "" {
		if found, err := s.runner.snapshotOf(ctx, o); err == nil {
			return found.Value.GetState()
		}
	}
	return ""
}

// save also returns a time that is later than that of every earlier checkpoint, whatever clocks do.
func (s *Session) save(ctx context.Context) (saved driver.Saved, at time.Time, err error) {
	saver, can := s.Sandbox.(driver.Saver)
	if !can {
		return saved, at, driver.UnsupportedError("the provider " + s.order.provider + " cannot save a sandbox's files")
	}
	s.slot.saving.Lock()
	defer s.slot.saving.Unlock()
	earlier := []time.Time{time.Now().Round(0), s.slot.saved, s.order.GetCheckpoint().GetTakeTime().AsTime()}
	s.slot.saved = slices.MaxFunc(earlier, time.Time.Compare).Add(time.Nanosecond)
	err = s.runner.UntilStored(ctx, s.order.id, func() (err error) {
		saved, err = saver.Save(ctx)
		return err
	})
	return saved, s.slot.saved, err
}

// Snapshot keeps a sandbox's files as its run's snapshot, unless the run has one.
func (r *Runner) Snapshot(ctx context.Context, request *brokerv1.TakeSnapshotRequest) (*sandboxv1.Snapshot, error) {
	tenant, spec := request.GetTenant(), request.GetSandbox()
	if found, err := r.Snapshots.Get(ctx, tenant, request.GetRunId()); found != nil {
		return found.Value.GetSnapshot(), nil
	} else if err != nil {
		return nil, err
	}
	id, record := IDOf(tenant, request.GetRunId(), spec.GetName()), &brokerv1.SnapshotRecord{}
	err := r.Use(ctx, id, spec, func(s *Session) error {
		saved, _, err := s.save(ctx)
		if err != nil {
			return fmt.Errorf("taking the snapshot: %w", err)
		}
		record.State, record.Snapshot = saved.State, &sandboxv1.Snapshot{
			Id: request.GetRunId(), Workflow: request.GetWorkflow(), Version: request.GetVersion(),
			Provider: s.order.provider, Image: saved.Image, Size: saved.Size, CreateTime: timestamppb.Now(),
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return record.GetSnapshot(), r.UntilStored(ctx, id, func() error { return r.Snapshots.Add(ctx, tenant, record) })
}
