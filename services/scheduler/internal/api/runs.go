package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/deletion"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
)

// Runs is the RunService.
type Runs struct {
	runv1.UnimplementedRunServiceServer

	Journal  *journal.Journal
	Launcher *launch.Launcher
	Runner   *runner.Runner
	Index    *index.Index
	Deleter  *deletion.Deleter
	Files    filev1.FileServiceClient
	Limits   config.Limits
	Redactor *redact.Redactor
	// Room refuses new work when the disk is full.
	Room func() error
	// Starting is told the id of each run that a caller asks to start.
	Starting func(id string)
	// Serving ends when the scheduler begins to shut down.
	Serving context.Context
}

// GetRun implements the RunService.
func (r *Runs) GetRun(ctx context.Context, request *runv1.GetRunRequest) (*runv1.GetRunResponse, error) {
	tenant := auth.Caller(ctx).Tenant
	if run := r.Index.Whole(ctx, tenant, request.GetId()); run != nil {
		return &runv1.GetRunResponse{Run: r.Redactor.Run(run)}, nil
	}
	tail, err := r.Journal.Tail(ctx, tenant, request.GetId())
	if err != nil {
		return nil, err
	}
	run, err := r.whole(ctx, tail)
	return &runv1.GetRunResponse{Run: run}, err
}

// whole adds to a commit's summary what other commits hold, and redacts it.
func (r *Runs) whole(ctx context.Context, tail *journal.Commit) (*runv1.Run, error) {
	first, err := r.Journal.At(ctx, tail.OriginSequence())
	if err != nil {
		return nil, err
	}
	events, err := r.Journal.Events(ctx, first)
	if err != nil {
		return nil, err
	}
	return r.complete(ctx, tail, events[0].GetRunStarted())
}

// complete is whole for a caller that has the run's first event.
func (r *Runs) complete(ctx context.Context, tail *journal.Commit, started *eventv1.RunStarted) (*runv1.Run, error) {
	run := proto.CloneOf(tail.GetRun())
	run.Input, run.Attachments = started.GetInput(), started.GetAttachments()
	if at := tail.GetMetadataAt(); at != 0 {
		changed, err := r.Journal.At(ctx, at)
		if err != nil {
			return nil, err
		}
		run.Metadata = changed.GetRun().GetMetadata()
	}
	if run.GetStatus() == runv1.RunStatus_RUN_STATUS_COMPLETED {
		events, err := r.Journal.Events(ctx, tail)
		if err != nil {
			return nil, err
		}
		run.Output = events[len(events)-1].GetRunCompleted().GetOutput()
	}
	return r.Redactor.Run(run), nil
}

// WaitRun implements the RunService.
func (r *Runs) WaitRun(ctx context.Context, request *runv1.WaitRunRequest) (*runv1.WaitRunResponse, error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.Serving, stop)()
	tail, err := r.Index.Await(waiting, auth.Caller(ctx).Tenant, request.GetId())
	if err != nil && r.Serving.Err() != nil {
		return nil, rpc.ErrStopping
	}
	if err != nil {
		return nil, err
	}
	run, err := r.whole(ctx, tail)
	return &runv1.WaitRunResponse{Run: run}, err
}
