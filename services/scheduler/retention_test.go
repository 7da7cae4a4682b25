package scheduler

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// surrounded is a scheduler with stand-ins for the services that a deletion waits for.
type surrounded struct {
	*fixture
	agentv1.AgentServiceClient
	conversationv1.ConversationServiceClient

	approvals approvalv1.ApprovalServiceClient
	commits   *journal.Journal
	files     *fileKeeper
	budgets   *budgetKeeper
	broker    string
}

// fileKeeper is a sandbox-broker that has every file which it was not told to delete.
type fileKeeper struct {
	filev1.UnimplementedFileServiceServer
	brokerv1.UnimplementedCustodyServiceServer

	mu      sync.Mutex
	down    bool
	deleted []string
}

func (k *fileKeeper) GetFile(_ context.Context, request *filev1.GetFileRequest) (*filev1.GetFileResponse, error) {
	return &filev1.GetFileResponse{File: &corev1.File{Id: request.GetId(), Name: request.GetId()}}, nil
}

func (k *fileKeeper) DeleteCheckpoints(context.Context, *brokerv1.DeleteCheckpointsRequest) (*brokerv1.DeleteCheckpointsResponse, error) {
	return &brokerv1.DeleteCheckpointsResponse{}, nil
}

func (k *fileKeeper) DeleteFiles(_ context.Context, request *brokerv1.DeleteFilesRequest) (*brokerv1.DeleteFilesResponse, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.down {
		return nil, status.Error(codes.Unavailable, "down")
	}
	k.deleted = append(k.deleted, request.GetIds()...)
	return &brokerv1.DeleteFilesResponse{}, nil
}

func (k *fileKeeper) setDown(down bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.down = down
}

func (k *fileKeeper) gone() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(k.deleted)))
}

// budgetKeeper is a model-gateway that notes the runs whose budgets it is told to delete.
type budgetKeeper struct {
	parrot

	down    atomic.Bool
	deleted sync.Map
}

func (k *budgetKeeper) DeleteBudgets(_ context.Context, request *gatewayv1.DeleteBudgetsRequest) (*gatewayv1.DeleteBudgetsResponse, error) {
	if k.down.Load() {
		return nil, status.Error(codes.Unavailable, "down")
	}
	k.deleted.Store(request.GetRunId(), true)
	return &gatewayv1.DeleteBudgetsResponse{}, nil
}

// newSurrounded does not boot the scheduler, so that its config can still be changed.
func newSurrounded(t *testing.T) *surrounded {
	t.Parallel()
	return surround(t)
}

func surround(t *testing.T) *surrounded {
	f := &surrounded{fixture: &fixture{Mesh: meshtest.New(t), t: t, ctx: meshtest.AsOperator(t.Context()), dataDir: t.TempDir()}, files: &fileKeeper{}, budgets: &budgetKeeper{}}
	var err error
	f.commits, err = journal.Open(f.ctx, f.JetStream)
	require.NoError(t, err)
	broker := f.Node()
	f.broker = broker.Listener.Addr().String()
	meshtest.Go(t, func(ctx context.Context) error {
		return broker.Serve(ctx, func(server *grpc.Server) {
			filev1.RegisterFileServiceServer(server, f.files)
			brokerv1.RegisterCustodyServiceServer(server, f.files)
			brokerv1.RegisterToolServiceServer(server, saver{})
			brokerv1.RegisterCommandServiceServer(server, saver{})
			gatewayv1.RegisterModelServiceServer(server, f.budgets)
		})
	})
	meshtest.Go(t, func(ctx context.Context) error {
		_ = f.commits.Follow(ctx, 0, func(commit *journal.Commit) error {
			if !commit.IsTombstone() {
				return nil
			}
			cursor, err := f.commits.Cursor(ctx)
			return errors.Join(err, f.commits.MoveCursor(ctx, cursor, journal.Position{Journal: f.commits.ID(), Commit: commit.Sequence}))
		})
		return nil
	})
	return f
}

func (f *surrounded) boot(config Config) {
	config.Node = f.Node()
	config.Node.DataDir, config.ModelGateway, config.SandboxBroker = f.dataDir, f.broker, f.broker
	f.stop = meshtest.Go(f.t, func(ctx context.Context) error { return Run(ctx, config) })
	f.connect(config.Node)
}

func (f *surrounded) connect(scheduler *node.Node) {
	conn := meshtest.Dial(f.t, scheduler.Listener)
	f.AgentServiceClient, f.ConversationServiceClient = agentv1.NewAgentServiceClient(conn), conversationv1.NewConversationServiceClient(conn)
	f.RunServiceClient, f.WorkflowServiceClient = runv1.NewRunServiceClient(conn), workflowv1.NewWorkflowServiceClient(conn)
	f.approvals = approvalv1.NewApprovalServiceClient(conn)
}

func (f *surrounded) complete(request *runv1.StartRunRequest) string {
	reply, err := f.StartRun(f.ctx, request)
	require.NoError(f.t, err)
	return f.wait(reply.GetRun().GetId()).GetId()
}

func (f *surrounded) delete(id string) error {
	_, err := f.DeleteRun(f.ctx, &runv1.DeleteRunRequest{Id: id})
	return err
}

func (f *surrounded) stream(name string) jetstream.StreamState {
	stream, err := f.JetStream.Stream(f.ctx, name)
	require.NoError(f.t, err)
	return stream.CachedInfo().State
}

// awaitErased returns once the journal says that so many runs are erased.
func (f *surrounded) awaitErased(count int) {
	enough := errors.New("enough")
	require.ErrorIs(f.t, f.commits.Follow(f.ctx, 0, func(commit *journal.Commit) error {
		if commit.GetMarker() == journalv1.Marker_MARKER_DELETED {
			if count--; count == 0 {
				return enough
			}
		}
		return nil
	}), enough)
}

// registerFamily makes `top` a run with two children, which have one each.
func (f *surrounded) registerFamily() {
	f.register(setting("name: leaf", "${{ input }}"))
	f.register(`{name: middle, steps: [{id: a, workflow: leaf}]}`)
	f.register(`{name: top, steps: [{id: m, metadata: {k: v}}, {id: a, workflow: middle}, {id: b, workflow: middle}]}`)
}

func TestADeletedRunLeavesOnlyTombstones(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.registerFamily()
	sources := f.stream("OBJ_" + topology.BlobsBucket).Msgs
	request := &runv1.StartRunRequest{Workflow: "top", IdempotencyKey: "order-7", Input: &corev1.Json{Text: fmt.Sprintf("%q", strings.Repeat("x", 70<<10))}}
	id := f.complete(request)
	family := f.list(&runv1.ListRunsRequest{})
	require.Len(t, family, 5)
	require.Greater(t, f.stream("OBJ_"+topology.BlobsBucket).Msgs, sources)

	assert.ErrorContains(t, f.delete(family[0]), "is a child run; delete the run at the top, "+id)
	require.NoError(t, f.delete(id))

	check := func() {
		assert.Empty(t, f.list(&runv1.ListRunsRequest{}))
		assert.Empty(t, f.list(&runv1.ListRunsRequest{Metadata: []string{"k=v"}}))
		for _, run := range family {
			_, getErr := f.GetRun(f.ctx, &runv1.GetRunRequest{Id: run})
			_, waitErr := f.WaitRun(f.ctx, &runv1.WaitRunRequest{Id: run})
			_, cancelErr := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: run})
			_, listErr := f.approvals.ListApprovals(f.ctx, &approvalv1.ListApprovalsRequest{RunId: run})
			for _, err := range []error{getErr, waitErr, cancelErr, listErr, f.delete(run)} {
				assert.Equal(t, codes.NotFound, status.Code(err), err)
			}
		}
		_, err := f.StartRun(f.ctx, request)
		assert.ErrorContains(t, err, "the run "+id+" has been deleted")
		assert.Equal(t, sources, f.stream("OBJ_"+topology.BlobsBucket).Msgs)
		assert.EqualValues(t, 2*len(family), f.stream(topology.JournalStream).Msgs)
	}
	check()
	f.stop()
	f.dropIndex()
	f.boot(Config{})
	check()
}

func TestOnlyARunThatHasEndedWithAllBelowItIsDeleted(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(`{name: slow, steps: [{id: a, wait: {event: never}}], finally: [{id: b, approval: {message: done}}]}`)
	f.register(`{name: w, steps: [{id: a, workflow: slow}]}`)
	id := f.start("w", "")
	child := f.awaitWaitOn("event", "slow").GetId()
	assert.ErrorContains(t, f.delete(id), "has not ended; cancel it")

	_, err := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: id})
	require.NoError(t, err)
	f.wait(id)
	err = f.delete(id)
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	assert.ErrorContains(t, err, "the child run "+child+" has not ended yet")

	_, err = f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: child, Force: true})
	require.NoError(t, err)
	f.wait(child)
	require.NoError(t, f.delete(id))
	assert.Empty(t, f.list(&runv1.ListRunsRequest{}))
}

func TestADeletionDoesTheChoresThatNoOwnerDid(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(`{name: child, steps: [{id: a, wait: {event: never}}]}`)
	f.register(`{name: w, steps: [{id: a, workflow: child}]}`)
	id := f.start("w", "")
	child := f.awaitWaitOn("event", "child").GetId()
	f.stop()

	// This scheduler records the run's end, and leaves cancelling its child to another.
	f.boot(Config{Selective: true})
	_, err := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: id})
	require.NoError(t, err)
	require.Equal(t, []string{child}, f.list(&runv1.ListRunsRequest{Status: runv1.RunStatus_RUN_STATUS_WAITING}))
	require.NoError(t, f.delete(id))
	assert.Empty(t, f.list(&runv1.ListRunsRequest{}))
}

func TestAFileGoesWithTheLastRunThatHasIt(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.registerFamily()
	first := f.complete(&runv1.StartRunRequest{Workflow: "middle", Attachments: []string{"own", "shared"}})
	second := f.complete(&runv1.StartRunRequest{Workflow: "middle", Attachments: []string{"shared"}})
	require.NoError(t, f.delete(first))
	assert.Equal(t, []string{"own"}, f.files.gone())
	require.NoError(t, f.delete(second))
	assert.Equal(t, []string{"own", "shared"}, f.files.gone())
}

func TestADeletedRunsFilesStayWhileABackupEnds(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.registerFamily()
	id := f.complete(&runv1.StartRunRequest{Workflow: "middle", Attachments: []string{"file"}})
	release, err := topology.HoldErasure(f.JetStream.Conn())
	require.NoError(t, err)
	require.NoError(t, f.delete(id))
	assert.Empty(t, f.list(&runv1.ListRunsRequest{}))
	assert.Empty(t, f.files.gone())

	release()
	f.stop()
	f.boot(Config{})
	f.awaitErased(2)
	assert.Equal(t, []string{"file"}, f.files.gone())
}

func TestADeletionThatWasCutShortIsFinishedByAnotherScheduler(t *testing.T) {
	for name, cutShort := range map[string]func(f *surrounded, id string){
		"by a crash after the first tombstone": func(f *surrounded, id string) {
			f.stop()
			tail, err := f.commits.Tail(f.ctx, "default", id)
			require.NoError(f.t, err)
			_, err = f.commits.Bury(f.ctx, tail)
			require.NoError(f.t, err)
		},
		"by a sandbox-broker that is down": func(f *surrounded, id string) {
			f.files.setDown(true)
			require.NoError(f.t, f.delete(id))
			assert.Empty(f.t, f.list(&runv1.ListRunsRequest{}))
			f.stop()
			f.files.setDown(false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newSurrounded(t)
			f.boot(Config{})
			f.registerFamily()
			cutShort(f, f.complete(&runv1.StartRunRequest{Workflow: "top", Attachments: []string{"file"}}))

			f.dropIndex()
			f.boot(Config{})
			f.awaitErased(5)
			assert.Empty(t, f.list(&runv1.ListRunsRequest{}))
			assert.Equal(t, []string{"file"}, f.files.gone())
			assert.EqualValues(t, 10, f.stream(topology.JournalStream).Msgs)
		})
	}
}

func TestAForgottenRunFreesItsKeyAndLeavesAnIndexThatWasAway(t *testing.T) {
	f := newSurrounded(t)
	f.Config.Retention.DeletedKeys = units.Duration(10 * time.Millisecond)
	f.boot(Config{})
	f.register(setting("name: w", "x"))
	request := &runv1.StartRunRequest{Workflow: "w", IdempotencyKey: "order-7"}
	kept, id := f.complete(&runv1.StartRunRequest{Workflow: "w"}), f.complete(request)
	f.stop()
	away := f.dataDir
	require.FileExists(t, filepath.Join(away, "index.db"))

	f.dataDir = t.TempDir()
	f.boot(Config{})
	require.NoError(t, f.delete(id))
	require.Eventually(t, func() bool {
		_, err := f.GetRun(f.ctx, &runv1.GetRunRequest{Id: id})
		return strings.Contains(err.Error(), "there is no run")
	}, time.Minute, 5*time.Millisecond)
	assert.Equal(t, []string{kept}, f.list(&runv1.ListRunsRequest{}))
	f.stop()

	f.dataDir = away
	f.boot(Config{})
	assert.Equal(t, []string{kept}, f.list(&runv1.ListRunsRequest{}))
	assert.Equal(t, id, f.complete(request))
	assert.Equal(t, []string{id, kept}, f.list(&runv1.ListRunsRequest{}))
}

func TestRetentionDeletesOnlyRunsThatEndedLongEnoughAgo(t *testing.T) {
	f := newSurrounded(t)
	f.Config.Retention.EndedRuns = units.Duration(time.Hour)
	f.boot(Config{})
	f.registerFamily()
	f.register(`{name: waiting, steps: [{id: a, workflow: leaf}, {id: b, wait: {event: never}}]}`)
	f.start("waiting", "")
	f.awaitWaitOn("event", "waiting")
	kept := f.list(&runv1.ListRunsRequest{})
	f.complete(&runv1.StartRunRequest{Workflow: "middle"})
	f.stop()

	f.Config.Retention.EndedRuns = units.Duration(time.Millisecond)
	f.boot(Config{Selective: true})
	f.complete(&runv1.StartRunRequest{Workflow: "leaf"})
	assert.Len(t, f.list(&runv1.ListRunsRequest{}), len(kept)+3, "a selective scheduler applies no retention")
	f.stop()

	f.boot(Config{})
	f.awaitErased(3)
	assert.Equal(t, kept, f.list(&runv1.ListRunsRequest{}), "the ended child of a waiting run stays with it")
}

func TestAFamilysBudgetsAreDeletedOnceTheGatewayIsBack(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.registerFamily()
	top := f.complete(&runv1.StartRunRequest{Workflow: "top"})
	family := f.list(&runv1.ListRunsRequest{})
	require.Len(t, family, 5)

	f.budgets.down.Store(true)
	require.NoError(t, f.delete(top))
	f.stop()
	f.budgets.down.Store(false)
	f.boot(Config{})
	f.awaitErased(len(family))
	for _, run := range family {
		_, deleted := f.budgets.deleted.Load(run)
		assert.True(t, deleted, run)
	}
}
