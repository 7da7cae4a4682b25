package scheduler

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// fixture is a scheduler alone, which is all that workflows of `set` steps need.
type fixture struct {
	*meshtest.Mesh
	runv1.RunServiceClient
	workflowv1.WorkflowServiceClient

	t       *testing.T
	ctx     context.Context
	dataDir string
	stop    func()
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Mesh: meshtest.New(t), t: t, ctx: meshtest.AsOperator(t.Context()), dataDir: t.TempDir()}
	f.boot(Config{})
	return f
}

func (f *fixture) boot(config Config) {
	config.Node = f.Node()
	config.Node.DataDir = f.dataDir
	nobody := meshtest.Listen(f.t).Addr().String()
	config.ModelGateway, config.SandboxBroker = nobody, nobody
	f.stop = meshtest.Go(f.t, func(ctx context.Context) error { return Run(ctx, config) })
	conn := meshtest.Dial(f.t, config.Node.Listener)
	f.RunServiceClient, f.WorkflowServiceClient = runv1.NewRunServiceClient(conn), workflowv1.NewWorkflowServiceClient(conn)
}

func setting(header, value string) string {
	return fmt.Sprintf("%s\nsteps: [{id: a, set: %q}]\noutput: ${{ steps.a }}\n", header, value)
}

func (f *fixture) register(source string) *workflowv1.Workflow {
	reply, err := f.RegisterWorkflow(f.ctx, &workflowv1.RegisterWorkflowRequest{Source: source})
	require.NoError(f.t, err)
	return reply.GetWorkflow()
}

func (f *fixture) start(ref, input string) string {
	reply, err := f.StartRun(f.ctx, &runv1.StartRunRequest{Workflow: ref, Input: &corev1.Json{Text: input}})
	require.NoError(f.t, err)
	return reply.GetRun().GetId()
}

func (f *fixture) wait(id string) *runv1.Run {
	reply, err := f.WaitRun(f.ctx, &runv1.WaitRunRequest{Id: id})
	require.NoError(f.t, err)
	return reply.GetRun()
}

// list returns the ids of every page.
func (f *fixture) list(request *runv1.ListRunsRequest) []string {
	var ids []string
	for {
		reply, err := f.ListRuns(f.ctx, request)
		require.NoError(f.t, err)
		for _, run := range reply.GetRuns() {
			ids = append(ids, run.GetId())
		}
		if request.PageToken = reply.GetNextPageToken(); request.GetPageToken() == "" {
			return ids
		}
	}
}

func TestReferences(t *testing.T) {
	f := newFixture(t)
	one := f.register(setting("name: w\nversion: 1.10", "one"))
	unlabelled := f.register(setting("name: w", "two"))
	f.register(setting("name: w", "three"))
	for ref, want := range map[string]string{"w": `"three"`, "w@1.10": `"one"`, "w@" + unlabelled.GetDigest(): `"two"`} {
		assert.Equal(t, want, f.wait(f.start(ref, "")).GetOutput().GetText(), ref)
	}
	for _, ref := range []string{"w@1.1", "w@", "v", "*", "w.latest", "w@" + strings.Repeat("0", 64)} {
		_, err := f.GetWorkflow(f.ctx, &workflowv1.GetWorkflowRequest{Ref: ref})
		assert.Equal(t, codes.NotFound, status.Code(err), ref)
	}

	saved := "\ufeff" + strings.ReplaceAll(setting("name: w\nversion: 1.10", "one"), "\n", "\r\n")
	assert.Equal(t, one.GetDigest(), f.register(saved).GetDigest(), "how a file was saved is no part of it")
	_, err := f.RegisterWorkflow(f.ctx, &workflowv1.RegisterWorkflowRequest{Source: setting("name: w\nversion: 1.10", "changed")})
	assert.Equal(t, codes.AlreadyExists, status.Code(err))

	latest, err := f.GetWorkflow(f.ctx, &workflowv1.GetWorkflowRequest{Ref: "w"})
	require.NoError(t, err)
	assert.Equal(t, setting("name: w\nversion: 1.10", "one"), latest.GetWorkflow().GetSource())
}

func TestWorkflowsAreListedByName(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"c", "a", "b", "a"} {
		f.register(setting("name: "+name, "x"))
	}
	first, err := f.ListWorkflows(f.ctx, &workflowv1.ListWorkflowsRequest{PageSize: 2})
	require.NoError(t, err)
	second, err := f.ListWorkflows(f.ctx, &workflowv1.ListWorkflowsRequest{PageToken: first.GetNextPageToken()})
	require.NoError(t, err)

	var names []string
	for _, workflow := range append(first.GetWorkflows(), second.GetWorkflows()...) {
		names = append(names, workflow.GetName())
	}
	assert.Len(t, first.GetWorkflows(), 2)
	assert.Equal(t, append([]string{"a", "b", "c"}, slices.Sorted(maps.Keys(workflow.Patterns()))...), names)
	assert.Empty(t, second.GetNextPageToken())
}

func TestAnInvalidWorkflowComesBackWithItsProblems(t *testing.T) {
	f := newFixture(t)
	_, err := f.RegisterWorkflow(f.ctx, &workflowv1.RegisterWorkflowRequest{Source: "name: w\n" + "step: []\n"})
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	problems := status.Convert(err).Details()[0].(*workflowv1.Problems).GetProblems()
	require.Len(t, problems, 2)
	assert.Equal(t, int32(2), problems[1].GetLine())
	assert.Contains(t, err.Error(), `2:1: unknown key "step"; did you mean "steps"?`)
}

func TestRequestsThatRaceWithOneKeyStartOneRun(t *testing.T) {
	f := newFixture(t)
	f.register(setting("name: w", "x"))
	f.register(setting("name: other", "x"))
	ids := make([]string, 9)
	var requests sync.WaitGroup
	for i := range ids {
		requests.Go(func() {
			request := &runv1.StartRunRequest{Workflow: "w", IdempotencyKey: "order.7 *"}
			if i == 0 {
				request.Workflow = "other"
			}
			reply, err := f.StartRun(f.ctx, request)
			assert.NoError(t, err)
			ids[i] = reply.GetRun().GetId()
		})
	}
	requests.Wait()
	assert.Len(t, slices.Compact(ids), 2, "a key is one run of each workflow")
	assert.Len(t, f.list(&runv1.ListRunsRequest{}), 2)
}

func TestInputUpToTheLimitComesBackWholeAndMoreIsRefused(t *testing.T) {
	f := newFixture(t)
	f.register(setting("name: w", "${{ input }}"))
	largest := `"` + strings.Repeat("x", int(f.Config.Limits.RunInput)-2) + `"`
	run := f.wait(f.start("w", largest))
	assert.True(t, run.GetInput().GetText() == largest && run.GetOutput().GetText() == largest)

	for input, want := range map[string]string{
		largest + " ":             "the input is over the limit of 4 MiB (limits.run_input)",
		`{"a": 1,}`:               "1:9: invalid character",
		strings.Repeat("[", 1000): "deeper than the limit",
	} {
		_, err := f.StartRun(f.ctx, &runv1.StartRunRequest{Workflow: "w", Input: &corev1.Json{Text: input}})
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheListIsFilteredPagedAndRebuiltFromTheJournal(t *testing.T) {
	f := newFixture(t)
	f.register(setting("name: w", "${{ 1 / input }}"))
	f.register(setting("name: other", "x"))
	var ids []string
	for _, input := range []string{"1", "0", "2", "0", "3"} {
		ids = append([]string{f.wait(f.start("w", input)).GetId()}, ids...)
	}
	other := f.start("other", "")

	check := func() {
		assert.Equal(t, append([]string{other}, ids...), f.list(&runv1.ListRunsRequest{PageSize: 2}))
		assert.Equal(t, ids, f.list(&runv1.ListRunsRequest{Workflow: "w", PageSize: 5}))
		assert.Equal(t, []string{ids[1], ids[3]}, f.list(&runv1.ListRunsRequest{Status: runv1.RunStatus_RUN_STATUS_FAILED}))
		assert.Empty(t, f.list(&runv1.ListRunsRequest{Workflow: "' OR 1 = 1 --"}))
	}
	check()
	f.stop()
	f.boot(Config{})
	check()
	f.stop()
	require.NoError(t, os.WriteFile(filepath.Join(f.dataDir, "index.db"), []byte("damaged"), 0o600))
	f.boot(Config{})
	check()
}

func TestASelectiveSchedulerLeavesOtherRunsAlone(t *testing.T) {
	t.Parallel()
	f := &fixture{Mesh: meshtest.New(t), t: t, ctx: meshtest.AsOperator(t.Context()), dataDir: t.TempDir()}
	f.boot(Config{Selective: true})
	f.register(setting("name: w", "x"))
	resumed, left := f.store("run_resumed"), f.store("run_left")
	f.wait(f.start("w", ""))
	f.stop()

	f.boot(Config{Selective: true, Resume: resumed})
	f.wait(resumed)
	assert.Equal(t, []string{left}, f.list(&runv1.ListRunsRequest{Status: runv1.RunStatus_RUN_STATUS_PENDING}))
	f.stop()

	f.boot(Config{})
	assert.Equal(t, `"x"`, f.wait(left).GetOutput().GetText())
}

// store journals the start of a run of w, as another scheduler would have.
func (f *fixture) store(id string) string {
	runs, err := journal.Open(f.ctx, f.JetStream)
	require.NoError(f.t, err)
	definition, err := f.GetWorkflow(f.ctx, &workflowv1.GetWorkflowRequest{Ref: "w"})
	require.NoError(f.t, err)
	parsed, err := workflow.Parse(definition.GetWorkflow().GetSource(), f.Config.Limits, nil)
	require.NoError(f.t, err)

	state := machine.New(parsed, f.Config.Limits)
	started := &eventv1.RunStarted{Digest: definition.GetWorkflow().GetDigest(), Input: &corev1.Json{Text: "{}"}}
	events := state.Start(auth.DefaultTenant, id, started, time.Now())
	_, err = runs.Append(f.ctx, nil, state.Summary(), events)
	require.NoError(f.t, err)
	return id
}
