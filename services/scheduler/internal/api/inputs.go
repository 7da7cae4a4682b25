package api

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
)

// refusalCodes gives each kind of the machine's refusals its code.
var refusalCodes = map[machine.Reason]codes.Code{
	machine.Invalid:   codes.InvalidArgument,
	machine.TooLate:   codes.FailedPrecondition,
	machine.Unknown:   codes.NotFound,
	machine.Forbidden: codes.PermissionDenied,
	machine.TooMany:   codes.ResourceExhausted,
}

// apply commits an input to one of the caller's runs.
func apply(ctx context.Context, runs *runner.Runner, id string, input runner.Input) (*journal.Commit, error) {
	tail, err := runs.Apply(ctx, auth.Caller(ctx).Tenant, id, input)
	return tail, refusalStatus(err)
}

// refusalStatus gives a code to a refusal of the machine's, and returns any other error as it is.
func refusalStatus(err error) error {
	if refusal, ok := errors.AsType[*machine.Refusal](err); ok {
		return status.Error(refusalCodes[refusal.Reason], refusal.Message)
	}
	return err
}

func (r *Runs) apply(ctx context.Context, id string, input runner.Input) (*runv1.Run, error) {
	var started *eventv1.RunStarted
	tail, err := apply(ctx, r.Runner, id, func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		started = s.Started()
		return input(s, now)
	})
	if err != nil {
		return nil, err
	}
	return r.complete(ctx, tail, started)
}

// CancelRun implements the RunService.
func (r *Runs) CancelRun(ctx context.Context, request *runv1.CancelRunRequest) (*runv1.CancelRunResponse, error) {
	cancellation := &eventv1.Cancellation{Principal: auth.Caller(ctx).Name, Reason: request.GetReason(), Force: request.GetForce()}
	run, err := r.apply(ctx, request.GetId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Cancel(cancellation, now), nil
	})
	return &runv1.CancelRunResponse{Run: run}, err
}

// PauseRun implements the RunService.
func (r *Runs) PauseRun(ctx context.Context, request *runv1.PauseRunRequest) (*runv1.PauseRunResponse, error) {
	run, err := r.hold(ctx, request.GetId(), true)
	return &runv1.PauseRunResponse{Run: run}, err
}

// ResumeRun implements the RunService.
func (r *Runs) ResumeRun(ctx context.Context, request *runv1.ResumeRunRequest) (*runv1.ResumeRunResponse, error) {
	run, err := r.hold(ctx, request.GetId(), false)
	return &runv1.ResumeRunResponse{Run: run}, err
}

func (r *Runs) hold(ctx context.Context, id string, paused bool) (*runv1.Run, error) {
	return r.apply(ctx, id, func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Hold(paused, auth.Caller(ctx).Name, now)
	})
}

// SignalRun implements the RunService.
func (r *Runs) SignalRun(ctx context.Context, request *runv1.SignalRunRequest) (*runv1.SignalRunResponse, error) {
	payload, err := launch.Value("the payload", request.GetPayload(), jsontext.Null, r.Limits)
	if err != nil {
		return nil, err
	}
	signal := &eventv1.SignalReceived{Event: request.GetEvent(), Payload: payload, Principal: auth.Caller(ctx).Name, IdempotencyKey: request.GetIdempotencyKey()}
	run, err := r.apply(ctx, request.GetId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) { return s.Signal(signal, now) })
	return &runv1.SignalRunResponse{Run: run}, err
}

// SteerRun implements the RunService.
func (r *Runs) SteerRun(ctx context.Context, request *runv1.SteerRunRequest) (*runv1.SteerRunResponse, error) {
	if strings.TrimSpace(request.GetText()) == "" {
		return nil, status.Error(codes.InvalidArgument, "the text is blank; write what the agent is to be told")
	}
	steered := &eventv1.AgentSteered{Text: request.GetText(), Principal: auth.Caller(ctx).Name}
	run, err := r.apply(ctx, request.GetId(), func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Steer(request.GetStep(), steered, now)
	})
	return &runv1.SteerRunResponse{Run: run}, err
}
