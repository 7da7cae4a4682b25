package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// ForkRun implements the RunService.
func (r *Runs) ForkRun(ctx context.Context, request *runv1.ForkRunRequest) (*runv1.ForkRunResponse, error) {
	fork := &machine.Fork{
		Step: request.GetStep(), Turn: request.Turn, Prompt: request.Prompt, System: request.System,
		Feedback: request.GetFeedback(), KeepConversation: request.GetKeepConversation(),
	}
	if request.GetOutput() != nil {
		output, err := launch.Value("the output", request.GetOutput(), jsontext.Null, r.Limits)
		if err != nil {
			return nil, err
		}
		fork.Output = output.GetText()
	}
	started := &eventv1.RunStarted{Input: request.GetInput(), Model: request.GetModel(), IdempotencyKey: request.GetIdempotencyKey()}
	run, err := r.fork(ctx, request.GetId(), request.GetWorkflow(), started, fork)
	return &runv1.ForkRunResponse{Run: run}, err
}

// RetryRun implements the RunService.
func (r *Runs) RetryRun(ctx context.Context, request *runv1.RetryRunRequest) (*runv1.RetryRunResponse, error) {
	started := &eventv1.RunStarted{Model: request.GetModel(), IdempotencyKey: request.GetIdempotencyKey()}
	run, err := r.fork(ctx, request.GetId(), request.GetWorkflow(), started, &machine.Fork{Retry: true})
	return &runv1.RetryRunResponse{Run: run}, err
}

func (r *Runs) fork(ctx context.Context, id, ref string, started *eventv1.RunStarted, fork *machine.Fork) (*runv1.Run, error) {
	// No workflow's name has a slash.
	return r.launch(ctx, "fork/"+id, started, func(launched launch.Request) (*runv1.Run, error) {
		source, err := r.Launcher.Read(ctx, launched.Tenant, id)
		if err != nil {
			return nil, err
		}
		switch state := source.Run.GetStatus(); {
		case fork.Retry && state == runv1.RunStatus_RUN_STATUS_COMPLETED:
			return nil, status.Errorf(codes.FailedPrecondition, "the run %s completed, so there is nothing to retry; fork it to run a step again", id)
		case fork.Retry && !event.Final(state):
			return nil, status.Errorf(codes.FailedPrecondition, "the run %s has not ended; cancel it, or wait for its end", id)
		case (ref != "" || started.GetInput() != nil || fork.Amends()) && r.Redactor.With(source.Run.GetRedaction()) != nil && auth.Caller(ctx).Role < keyv1.Role_ROLE_ADMIN:
			return nil, status.Error(codes.PermissionDenied, "the run has redacted values, which a fork that is told something else could show; only an admin may change more than its model")
		}
		launched.Ref = ref
		return r.Launcher.Fork(ctx, launched, source, fork)
	})
}
