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
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// brokerPatience is how long a start with attachments waits for a sandbox-broker that is down.
const brokerPatience = 5 * time.Second

// StartRun implements the RunService. It stores the first event and no more: the run's owner,
// which that commit wakes, does the rest.
func (r *Runs) StartRun(ctx context.Context, request *runv1.StartRunRequest) (*runv1.StartRunResponse, error) {
	id := newRunID(auth.Caller(ctx).Tenant, request)
	r.Starting(id)
	run, err := r.start(ctx, id, request)
	if err != nil && request.GetIdempotencyKey() != "" {
		// Whatever stopped this request, an earlier one with its key may have got through.
		if existing, getErr := r.GetRun(ctx, &runv1.GetRunRequest{Id: id}); getErr == nil {
			return &runv1.StartRunResponse{Run: existing.GetRun()}, nil
		} else if errors.Is(err, journal.ErrConflict) {
			return nil, getErr
		}
	}
	return &runv1.StartRunResponse{Run: run}, err
}

// newRunID derives the id from the idempotency key, if there is one. The journal's fence then lets
// only one request with that key start a run, and there is no second store to keep in step.
func newRunID(tenant string, request *runv1.StartRunRequest) string {
	name, _, _ := strings.Cut(request.GetWorkflow(), "@")
	return machine.RunID(tenant, name, cmp.Or(request.GetIdempotencyKey(), rand.Text()))
}

func (r *Runs) start(ctx context.Context, id string, request *runv1.StartRunRequest) (*runv1.Run, error) {
	caller := auth.Caller(ctx)
	if err := r.Room(); err != nil {
		return nil, err
	}
	attachments, err := r.describe(ctx, request.GetAttachments())
	if err != nil {
		return nil, err
	}
	started := &eventv1.RunStarted{
		Input: request.GetInput(), Attachments: attachments,
		Model: request.GetModel(), IdempotencyKey: request.GetIdempotencyKey(), Principal: caller.Name, Snapshot: request.Snapshot,
	}
	run, err := r.Launcher.Start(ctx, caller.Tenant, id, request.GetWorkflow(), started)
	if err != nil {
		return nil, err
	}
	run.Input, run.Attachments = started.GetInput(), attachments
	return r.Redactor.Run(run), nil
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
