package access

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// CheckRequest keeps a run token to its run, the runs below that, and its run's files. To it, no
// others exist.
func (g *Gate) CheckRequest(ctx context.Context, rule Rule, request proto.Message) error {
	caller := auth.Caller(ctx)
	if caller.Run == "" {
		return nil
	}
	message := request.ProtoReflect()
	field := func(name string) string {
		return message.Get(message.Descriptor().Fields().ByName(protoreflect.Name(name))).String()
	}
	if rule.FileField != "" {
		return g.runs.checkFile(ctx, caller, field(rule.FileField))
	}
	return g.runs.checkRun(ctx, caller, field(rule.RunField))
}

// runs opens the journal only once a run token asks for more than its own run.
type runs struct {
	js jetstream.JetStream

	mu      sync.Mutex
	journal *journal.Journal
	scanner *journal.Scanner
}

func (r *runs) tail(ctx context.Context, tenant, run string) (*journal.Commit, error) {
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	return r.journal.Tail(ctx, tenant, run)
}

func (r *runs) open(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.journal != nil {
		return nil
	}
	opened, err := journal.Open(ctx, r.js)
	if err == nil {
		r.journal, r.scanner = opened, opened.Scanner()
	}
	return err
}

func (r *runs) checkRun(ctx context.Context, caller auth.Principal, named string) error {
	if named == "" {
		return status.Error(codes.PermissionDenied, "a run token must name its run")
	}
	for run := named; run != caller.Run; {
		tail, err := r.tail(ctx, caller.Tenant, run)
		if status.Code(err) == codes.NotFound {
			return status.Errorf(codes.NotFound, "there is no run %.128q", named)
		} else if err != nil {
			return err
		}
		run = tail.GetRun().GetParentRunId()
	}
	return nil
}

func (r *runs) checkFile(ctx context.Context, caller auth.Principal, id string) error {
	tail, err := r.tail(ctx, caller.Tenant, caller.Run)
	if err != nil {
		return err
	}
	for commit, err := range r.scanner.Commits(ctx, tail) {
		if err != nil {
			return err
		} else if !commit.GetFiles() {
			continue
		}
		events, err := r.journal.Events(ctx, commit)
		if err != nil {
			return err
		}
		for _, e := range events {
			if slices.ContainsFunc(journal.FilesOf(e), func(file *corev1.File) bool { return file.GetId() == id }) {
				return nil
			}
		}
	}
	return status.Error(codes.NotFound, filestore.ErrNotFound.Error())
}
