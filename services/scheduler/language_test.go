package scheduler

import (
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// awaitCommit returns the run of the first commit, past or future, that passes a test.
func (f *fixture) awaitCommit(test func(*runv1.Run) bool) *runv1.Run {
	runs, err := journal.Open(f.ctx, f.JetStream)
	require.NoError(f.t, err)
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	var found *runv1.Run
	err = runs.Follow(ctx, 0, func(commit *journal.Commit) error {
		if found = commit.GetRun(); test(found) {
			return io.EOF
		}
		return nil
	})
	require.ErrorIs(f.t, err, io.EOF, "no such commit came")
	return found
}

func (f *fixture) awaitWaitOn(kind, workflow string) *runv1.Run {
	return f.awaitCommit(func(run *runv1.Run) bool {
		return run.GetWorkflow() == workflow && slices.ContainsFunc(run.GetWaitingOn(), func(w *runv1.Wait) bool { return w.GetKind() == kind })
	})
}

func (f *fixture) send(id, event, payload string) {
	_, err := f.SignalRun(f.ctx, &runv1.SignalRunRequest{Id: id, Event: event, Payload: &corev1.Json{Text: payload}})
	require.NoError(f.t, err)
}

func TestAChildOfTheSameWorkflowAndKeyIsNotBlockedAndHasADepthLimit(t *testing.T) {
	f := newFixture(t)
	f.register(`
name: factorial
concurrency: {limit: 1}
input_schema: {type: integer, minimum: 0}
steps: [{id: less, if: "${{ input != 1 }}", workflow: factorial, with: "${{ input - 1 }}"}]
output: "${{ input == 1 ? 1 : input * steps.less }}"
`)
	assert.Equal(t, "120", f.wait(f.start("factorial", "5")).GetOutput().GetText())
	assert.Contains(t, f.wait(f.start("factorial", "18")).GetError().GetMessage(), "limit of 16 (limits.depth)")

	failure := f.wait(f.start("factorial", "0")).GetError()
	assert.Equal(t, []string{"invalid_input", "less"}, []string{failure.GetCode(), failure.GetStep()})
}

func TestARunKeepsItsChildrensAndItsLendersDefinitions(t *testing.T) {
	f := newFixture(t)
	f.register(setting("name: old", "old"))
	f.register(setting("name: child", "first"))
	f.register("name: lender\ntools: {lent: {workflow: old}}")
	f.register(`
name: parent
uses: [lender]
steps: [{id: go, wait: {event: go}}, {id: a, workflow: child}, {id: b, tool: lent}]
output: ${{ [steps.a, steps.b] }}
`)
	early := f.start("parent", "")
	f.register(setting("name: child", "second"))
	f.register("name: lender\ntools: {lent: {workflow: child}}")
	late := f.start("parent", "")
	f.stop()
	f.boot(Config{})
	for id, want := range map[string]string{early: `["first","old"]`, late: `["second","second"]`} {
		f.send(id, "go", "")
		assert.Equal(t, want, f.wait(id).GetOutput().GetText())
	}

	f.register("name: lender\ntools: {other: {workflow: child}}")
	for ref, want := range map[string]string{"parent": `unknown tool "lent"`, "lender": "has no steps"} {
		_, err := f.StartRun(f.ctx, &runv1.StartRunRequest{Workflow: ref})
		assert.Equal(t, codes.FailedPrecondition, status.Code(err))
		assert.ErrorContains(t, err, want)
	}
	_, err := f.RegisterWorkflow(f.ctx, &workflowv1.RegisterWorkflowRequest{Source: setting("name: w\nuses: [nobody]", "x")})
	assert.ErrorContains(t, err, `2:8: cannot use "nobody"`)
}

func TestACancellationReachesGrandchildrenThoughItsSchedulerDidNothingMore(t *testing.T) {
	f := newFixture(t)
	f.register("name: leaf\nsteps: [{id: a, wait: {event: never}}]\nfinally: [{id: note, metadata: {why: '${{ error.code }}'}}]")
	f.register("name: middle\nsteps: [{id: a, workflow: leaf}]")
	f.register("name: top\nsteps: [{id: a, workflow: middle}]")
	top := f.start("top", "")
	leaf := f.awaitWaitOn("event", "leaf")
	assert.Equal(t, top, leaf.GetRootRunId())

	// A selective scheduler records the cancellation of a run that is not its own, and stops there.
	f.stop()
	f.boot(Config{Selective: true})
	reply, err := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: top})
	require.NoError(t, err)
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, reply.GetRun().GetStatus())
	f.stop()

	f.boot(Config{})
	leaf = f.wait(leaf.GetId())
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, leaf.GetStatus())
	assert.Equal(t, `{"why":"cancelled"}`, leaf.GetMetadata().GetText())
}

// TestSlotsGoToRunsInTheirOrder has runs hold their slots in calls to a broker that never answers.
func TestSlotsGoToRunsInTheirOrder(t *testing.T) {
	f := newFixture(t)
	f.register("name: w\nconcurrency: {key: '${{ input }}', limit: 2}\nsteps: [{id: a, tool: hang}]\ntools: {hang: {http: {url: 'http://hang.test'}}}")
	running := func(id string) {
		f.awaitCommit(func(run *runv1.Run) bool {
			return run.GetId() == id && run.GetStatus() == runv1.RunStatus_RUN_STATUS_RUNNING
		})
	}
	queue, err := f.JetStream.Stream(f.ctx, "SLOTS")
	require.NoError(t, err)
	var ids []string
	for i := range uint64(5) {
		ids = append(ids, f.start("w", `"key.>"`))
		require.Eventually(t, func() bool { _, err := queue.GetMsg(f.ctx, i+1); return err == nil }, time.Minute, time.Millisecond)
	}
	running(f.start("w", `"another key"`))
	running(ids[0])
	running(ids[1])
	pending := &runv1.ListRunsRequest{Status: runv1.RunStatus_RUN_STATUS_PENDING}
	assert.Equal(t, []string{ids[4], ids[3], ids[2]}, f.list(pending))

	for _, id := range []string{ids[2], ids[0]} {
		_, err := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: id})
		require.NoError(t, err)
	}
	running(ids[3])
	assert.Equal(t, []string{ids[4]}, f.list(pending))
}

func TestALongStretchWithNoCallsCanBePausedAndCancelled(t *testing.T) {
	f := newFixture(t)
	f.register("name: w\nsteps: [{id: a, loop: {times: 100000}, do: [{id: b, loop: {times: 100000}, do: [{id: c, set: 1}]}]}]")
	id := f.start("w", "")
	f.awaitCommit(func(run *runv1.Run) bool { return run.GetLastSeq() > 3000 })

	paused, err := f.PauseRun(f.ctx, &runv1.PauseRunRequest{Id: id})
	require.NoError(t, err)
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_PAUSED, paused.GetRun().GetStatus())
	f.send(id, "nudge", "")
	cancelled, err := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: id})
	require.NoError(t, err)
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, cancelled.GetRun().GetStatus())
	assert.Less(t, cancelled.GetRun().GetLastSeq()-paused.GetRun().GetLastSeq(), int64(10), "a paused run takes no step")
}

func TestMetadataIsStoredOnlyWhereItChanges(t *testing.T) {
	f := newFixture(t)
	f.register("name: w\nsteps: [{id: a, metadata: {a: 1, b: 2}}, {id: b, metadata: {a: null}}, {id: c, wait: {event: go}}]")
	id := f.start("w", "")
	f.awaitWaitOn("event", "w")
	f.send(id, "go", `{"b": 3}`)
	assert.Equal(t, `{"a":null,"b":null,"c":{"b":3}}`, f.wait(id).GetOutput().GetText())
	assert.Equal(t, `{"b":2}`, f.wait(id).GetMetadata().GetText())
	assert.Nil(t, f.awaitCommit(func(run *runv1.Run) bool { return run.GetEndTime() != nil }).GetMetadata())
}

func TestARunThatEndsEarlyLeavesNoTimer(t *testing.T) {
	f := newFixture(t)
	f.register("name: w\nsteps: [{id: a, wait: {event: go}, timeout: 30d}]")
	timers, err := f.JetStream.Stream(f.ctx, "TIMERS")
	require.NoError(t, err)
	awaitTimers := func(count uint64) {
		require.Eventually(t, func() bool {
			info, err := timers.Info(f.ctx)
			return err == nil && info.State.Msgs == count
		}, time.Minute, time.Millisecond)
	}
	id := f.start("w", "")
	awaitTimers(1)
	f.send(id, "go", "")
	awaitTimers(0)
}

func TestAChildThatIsCancelledBeforeItStartsDoesNothing(t *testing.T) {
	f := newFixture(t)
	f.register(setting("name: child", "work") + "finally: [{id: b, set: 1}]")
	f.register("name: w\nsteps: [{id: a, parallel: [{id: child, workflow: child}, {id: bad, fail: broken}]}]")
	f.start("w", "")
	first := f.awaitCommit(func(run *runv1.Run) bool { return run.GetWorkflow() == "child" })
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, first.GetStatus())
}
