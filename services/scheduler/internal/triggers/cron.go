package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// settle acts on all of a workflow's cron triggers that are due, and returns when the next one is,
// or the zero time if it has none.
//
// The decision to start a run is stored before the run is. So of several schedulers one decides,
// and whichever finds the decision after a crash carries it out.
func (t *Triggers) settle(ctx context.Context, n name) (time.Time, error) {
	for {
		s, err := t.load(ctx, n)
		if err != nil {
			return time.Time{}, err
		}
		for _, phase := range []func(context.Context, *standing, *workflow.Cron) error{t.carryOut, t.decide, t.carryOut} {
			if err == nil {
				err = t.apply(ctx, s, phase)
			}
		}
		if !topology.Overtaken(err) {
			return s.soonest(), err
		}
	}
}

func (t *Triggers) apply(ctx context.Context, s *standing, phase func(context.Context, *standing, *workflow.Cron) error) error {
	for _, cron := range s.crons() {
		if err := phase(ctx, s, cron); err != nil {
			return err
		}
	}
	return t.save(ctx, s)
}

func (s *standing) soonest() (soonest time.Time) {
	for _, cron := range s.crons() {
		if next := s.next(cron); soonest.IsZero() || next.Before(soonest) {
			soonest = next
		}
	}
	return soonest
}

// decide moves a cursor that is due up to now, so all the occurrences that were missed count as one.
func (t *Triggers) decide(ctx context.Context, s *standing, cron *workflow.Cron) error {
	cursor, due, now := s.cursors[cron.ID()], s.next(cron), t.Now()
	if due.After(now) {
		return nil
	}
	if err := t.Room(); err != nil {
		return err
	}
	cursor.Through, cursor.LastTime, cursor.Starting, cursor.SkipReason = timestamppb.New(now), timestamppb.New(due), true, ""
	if cron.Overlap == workflow.OverlapAllow {
		return nil
	}
	previous, err := t.Launcher.Journal.Tail(ctx, s.tenant, cursor.GetLastRunId())
	if status.Code(err) == codes.NotFound {
		return nil
	}
	if err == nil && previous.GetRun().GetEndTime() == nil {
		cursor.Starting, cursor.SkipReason = false, fmt.Sprintf("the previous run, %s, had not ended", cursor.GetLastRunId())
	}
	return err
}

// carryOut starts the run that was decided on, if there is one.
func (t *Triggers) carryOut(ctx context.Context, s *standing, cron *workflow.Cron) error {
	cursor := s.cursors[cron.ID()]
	if !cursor.GetStarting() {
		return nil
	}
	if err := t.Room(); err != nil {
		return err
	}
	id := machine.RunID(s.tenant, s.workflow, "cron", cron.ID(), cursor.GetLastTime().GetSeconds())
	switch err := t.start(ctx, s.tenant, id, s.entry, auth.Cron, cron.Input); {
	case err == nil, errors.Is(err, journal.ErrConflict):
		cursor.LastRunId = id
	case status.Code(err) == codes.InvalidArgument, status.Code(err) == codes.FailedPrecondition, status.Code(err) == codes.ResourceExhausted:
		// Trying again would not help, or would start the run long after its time.
		cursor.SkipReason = fmt.Sprintf("%.1000s", status.Convert(err).Message())
		t.Log.WarnContext(ctx, "a cron trigger could not start its run", "tenant", s.tenant, "workflow", s.workflow, "error", cursor.GetSkipReason())
	default:
		return err
	}
	cursor.Starting = false
	return nil
}
