package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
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
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/units"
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
	sum := sha256.Sum256([]byte(jsontext.Of([]string{tenant, name, cmp.Or(request.GetIdempotencyKey(), rand.Text())})))
	return "run_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:15]))
}

func (r *Runs) start(ctx context.Context, id string, request *runv1.StartRunRequest) (*runv1.Run, error) {
	caller := auth.Caller(ctx)
	if err := r.Room(); err != nil {
		return nil, err
	}
	input, err := r.checkInput(request.GetInput())
	if err != nil {
		return nil, err
	}
	entry, err := r.Catalog.Resolve(ctx, caller.Tenant, request.GetWorkflow())
	if err != nil {
		return nil, err
	}
	definition, err := r.Catalog.Definition(ctx, caller.Tenant, entry.GetName(), entry.GetDigest())
	if err != nil {
		return nil, err
	}
	attachments, err := r.describe(ctx, request.GetAttachments())
	if err != nil {
		return nil, err
	}

	state := machine.New(definition, r.Limits)
	events := state.Start(caller.Tenant, id, &eventv1.RunStarted{
		Version: entry.GetVersion(), Digest: entry.GetDigest(), Input: input, Attachments: attachments,
		Model: request.GetModel(), IdempotencyKey: request.GetIdempotencyKey(), Principal: caller.Name,
	}, time.Now())
	commit, err := r.Journal.Append(ctx, nil, state.Summary(), events)
	if err != nil {
		return nil, err
	}
	run := commit.GetRun()
	run.Input, run.Attachments = input, attachments
	return run, nil
}

func (r *Runs) checkInput(input *corev1.Json) (*corev1.Json, error) {
	if units.Size(len(input.GetText())) > r.Limits.RunInput {
		return nil, status.Error(codes.InvalidArgument, config.TooLarge("the input", "run_input", r.Limits.RunInput).Error())
	}
	text, err := jsontext.Compact(cmp.Or(input.GetText(), "{}"))
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the input cannot be read as JSON: %v", err)
	}
	return &corev1.Json{Text: text}, nil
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
