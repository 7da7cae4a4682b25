package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// brokerPatience is how long a start with attachments waits for a sandbox-broker that is down.
const brokerPatience = 5 * time.Second

// StartRun implements the RunService. It stores the first event and no more: the run's owner,
// which that commit wakes, does the rest.
func (r *Runs) StartRun(ctx context.Context, request *runv1.StartRunRequest) (*runv1.StartRunResponse, error) {
	name, _, _ := strings.Cut(request.GetWorkflow(), "@")
	started := &eventv1.RunStarted{Input: request.GetInput(), Model: request.GetModel(), IdempotencyKey: request.GetIdempotencyKey(), Snapshot: request.Snapshot}
	run, err := r.launch(ctx, name, started, func(launched launch.Request) (_ *runv1.Run, err error) {
		if started.Attachments, err = r.describe(ctx, request.GetAttachments()); err != nil {
			return nil, err
		}
		if started.Workspace, err = r.workspace(ctx, request.GetWorkspace()); err != nil {
			return nil, err
		}
		launched.Ref, launched.Checkpoint = request.GetWorkflow(), request.GetAgentCheckpoint()
		return r.Launcher.Start(ctx, launched)
	})
	return &runv1.StartRunResponse{Run: run}, err
}

// launch has start store a new run. Its id comes from its idempotency key, if it has one, within a scope.
// The journal's fence then lets only one request with that key start a run, and there is no second store
// to keep in step.
func (r *Runs) launch(ctx context.Context, scope string, started *eventv1.RunStarted, start func(launch.Request) (*runv1.Run, error)) (*runv1.Run, error) {
	caller, key := auth.Caller(ctx), started.GetIdempotencyKey()
	id := machine.RunID(caller.Tenant, scope, cmp.Or(key, rand.Text()))
	r.Starting(id)
	var run *runv1.Run
	err := r.Room()
	if started.Principal = caller.Name; err == nil {
		run, err = start(launch.Request{Tenant: caller.Tenant, ID: id, Started: started})
	}
	if err == nil {
		run.Input, run.Attachments = started.GetInput(), started.GetAttachments()
		return r.Redactor.Run(run), nil
	}
	if key != "" {
		// Whatever stopped this request, an earlier one with its key may have got through.
		if existing, getErr := r.GetRun(ctx, &runv1.GetRunRequest{Id: id}); getErr == nil || errors.Is(err, journal.ErrConflict) {
			return existing.GetRun(), getErr
		}
	}
	return nil, refusalStatus(err)
}

// workspace returns a run's archive under the name by which it is unpacked, or nil.
func (r *Runs) workspace(ctx context.Context, id string) (*corev1.File, error) {
	if id == "" {
		return nil, nil
	}
	files, err := r.describe(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	files[0].Name = workflow.WorkspaceFile
	return files[0], nil
}

// describe looks the attachments up as the caller, who must be able to see them.
func (r *Runs) describe(ctx context.Context, ids []string) ([]*corev1.File, error) {
	ctx, cancel := context.WithTimeout(rpc.Forward(ctx), brokerPatience)
	defer cancel()
	var files []*corev1.File
	names := map[string]bool{}
	for _, id := range ids {
		reply, err := r.Files.GetFile(ctx, &filev1.GetFileRequest{Id: id}, grpc.WaitForReady(true))
		if status.Code(err) == codes.DeadlineExceeded {
			return nil, status.Error(codes.Unavailable, "the attachments cannot be checked, because the sandbox-broker does not answer")
		}
		if err != nil {
			return nil, err
		}
		name := reply.GetFile().GetName()
		if names[name] {
			return nil, status.Errorf(codes.InvalidArgument, "two attachments are named %q, and /mnt/files can hold only one; rename the other", name)
		}
		names[name] = true
		files = append(files, reply.GetFile())
	}
	return files, nil
}
