package api

import (
	"cmp"
	"context"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// comparePatience is how long the sandbox-broker may take over a page of files.
const comparePatience = time.Minute

// ListStateFiles implements the HistoryService.
func (h *History) ListStateFiles(ctx context.Context, request *historyv1.ListStateFilesRequest) (*historyv1.ListStateFilesResponse, error) {
	changes, next, err := h.compare(ctx, request, nil)
	reply := &historyv1.ListStateFilesResponse{NextPageToken: next}
	for _, change := range changes {
		reply.Files = append(reply.Files, change.GetAfter())
	}
	return reply, err
}

// DiffStateFiles implements the HistoryService.
func (h *History) DiffStateFiles(ctx context.Context, request *historyv1.DiffStateFilesRequest) (*historyv1.DiffStateFilesResponse, error) {
	changes, next, err := h.compare(ctx, request, request)
	return &historyv1.DiffStateFilesResponse{Changes: changes, NextPageToken: next}, err
}

// filesRequest is either of the two.
type filesRequest interface {
	GetRunId() string
	GetSeq() int64
	GetPath() string
	GetStep() string
	GetPageSize() int32
	GetPageToken() string
}

// compare returns a page of changes. For a listing, diff is nil.
func (h *History) compare(ctx context.Context, request filesRequest, diff *historyv1.DiffStateFilesRequest) (_ []*historyv1.FileChange, next string, _ error) {
	since, patches := diff.GetSinceSeq(), diff != nil && !diff.GetOmitPatches()
	seq, offset := request.GetSeq(), int64(0)
	if err := readToken(request.GetPageToken(), &seq, &offset); err != nil {
		return nil, "", err
	}
	then, err := h.at(ctx, request.GetRunId(), seq)
	switch {
	case err != nil:
		return nil, "", err
	case since > then.seq:
		return nil, "", status.Errorf(codes.InvalidArgument, "the earlier event, %d, comes after the later one, %d", since, then.seq)
	case patches && then.hidesContent(ctx):
		return nil, "", errHiddenContent
	}
	compared := &brokerv1.CompareCheckpointsRequest{
		Tenant: then.tail.GetTenant(), Path: sandboxPath(request.GetPath()), Patches: patches, StartAfter: diff.GetStartAfter(),
		Offset: offset, Count: int32(pageSize(cmp.Or(request.GetPageSize(), largestPage))),
	}
	if compared.Before, compared.After, err = then.checkpoints(ctx, request.GetStep(), since, diff != nil); err != nil || compared.GetBefore() == compared.GetAfter() {
		return nil, "", refusalStatus(err)
	}
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, h.Launcher.Token), comparePatience)
	defer cancel()
	reply, err := h.Launcher.Custody.CompareCheckpoints(ctx, compared, grpc.WaitForReady(true))
	if reply.GetMore() {
		next = token(then.seq, offset+int64(len(reply.GetChanges())))
	}
	return reply.GetChanges(), next, err
}

func sandboxPath(given string) string {
	if path.IsAbs(given) {
		return path.Clean(given)
	}
	return path.Join("/workspace", given)
}

var errHiddenContent = status.Error(codes.PermissionDenied, "the run has redacted values, which its files could show; only an admin may read them")

func (m moment) hidesContent(ctx context.Context) bool {
	return m.redactor() != nil && auth.Caller(ctx).Role < keyv1.Role_ROLE_ADMIN
}

// checkpoints returns the ids of those of a step's sandbox after an earlier event and now. Before the step
// began, the run's sandbox stands for its own. For a diff, a snapshot's files were there from the start.
func (m moment) checkpoints(ctx context.Context, step string, since int64, diff bool) (before, after string, err error) {
	var earlier error
	var origin string
	state, err := m.fold(ctx, func(state *machine.State, e *eventv1.Event) {
		if origin = cmp.Or(origin, e.GetRunStarted().GetOrigin().GetId(), e.GetSandboxCheckpointed().GetOrigin()); e.GetSeq() != since {
			return
		}
		if before, earlier = state.Checkpoint(step); earlier != nil {
			before, earlier = state.Checkpoint("")
		}
	})
	if err != nil {
		return "", "", err
	}
	if after, err = state.Checkpoint(step); diff {
		before, after = cmp.Or(before, origin), cmp.Or(after, origin)
	}
	return before, after, cmp.Or(err, earlier)
}
