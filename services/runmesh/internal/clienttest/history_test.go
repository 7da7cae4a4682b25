package clienttest

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/subscriber"
)

func all[T any](t *testing.T, sequence iter.Seq2[T, error]) (items []T) {
	for item, err := range sequence {
		require.NoError(t, err)
		items = append(items, item)
	}
	return items
}

func finish(t *testing.T, c *client.Client, run *runv1.Run) *runv1.Run {
	run, err := c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	return run
}

func TestForkAndRetrySurviveALostReplyWithOneRunEach(t *testing.T) {
	lost := map[string]bool{}
	c := connect(t, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if (method == runv1.RunService_ForkRun_FullMethodName || method == runv1.RunService_RetryRun_FullMethodName) && !lost[method] {
				lost[method] = true
				return errCut
			}
			return err
		}))
	source := finish(t, c, start(t, c, `{name: w, steps: [{id: a, set: 1}, {id: b, if: "${{ steps.a == 1 }}", fail: No.}], output: "${{ [steps.a] }}"}`, nil))
	fork, err := c.Fork(t.Context(), source.GetId(), "a", client.ForkOptions{Output: json.RawMessage("9007199254740993")})
	require.NoError(t, err)
	assert.Equal(t, "[9007199254740993]", finish(t, c, fork).GetOutput().GetText())
	retry, err := c.Retry(t.Context(), source.GetId(), client.RetryOptions{})
	require.NoError(t, err)
	assert.Equal(t, "b", finish(t, c, retry).GetError().GetStep())

	assert.Len(t, lost, 2)
	listed := all(t, c.Runs(t.Context(), client.ListOptions{Source: source.GetId()}))
	require.Len(t, listed, 2)
	assert.Equal(t, []string{retry.GetId(), fork.GetId()}, []string{listed[0].GetId(), listed[1].GetId()})
}

func TestStateFilesAndDiffCrossPages(t *testing.T) {
	c := connect(t)
	run := finish(t, c, start(t, c, `
name: w
steps:
  - {id: each, map: "${{ input.items }}", do: [{id: a, set: "${{ index }}"}]}
  - {id: write, run: "seq 1100 | xargs touch"}
`, map[string]any{"items": make([]int, 600)}))

	state, err := c.State(t.Context(), run.GetId(), 0)
	require.NoError(t, err)
	require.Len(t, state.GetSteps(), 602)
	assert.Equal(t, "write", state.GetSteps()[601].GetPath())
	assert.Empty(t, state.GetNextPageToken())
	assert.Len(t, all(t, c.Events(t.Context(), run.GetId(), client.EventsOptions{AfterSeq: 1})), int(run.GetLastSeq()-1))

	var listed, added []string
	for _, file := range all(t, c.StateFiles(t.Context(), run.GetId(), client.StateFilesOptions{})) {
		listed = append(listed, file.GetPath())
	}
	for _, change := range all(t, c.Diff(t.Context(), run.GetId(), 0, client.StateFilesOptions{})) {
		added = append(added, change.GetAfter().GetPath())
	}
	assert.Len(t, listed, 1100)
	assert.Equal(t, listed, added)
}

func TestAForksFilesAreThoseThatItKeepsAndMakes(t *testing.T) {
	c := connect(t)
	_, err := c.Register(t.Context(), `{name: child, steps: [{id: a, run: 'echo >"$RUNMESH_OUTPUT/$N"', env: {N: "${{ input.name }}"}}]}`)
	require.NoError(t, err)
	source := finish(t, c, start(t, c, `
name: w
steps:
  - {id: first, workflow: child, with: {name: kept}}
  - {id: second, workflow: child, with: {name: "${{ input.name }}"}}
`, map[string]string{"name": "old"}))
	fork, err := c.Fork(t.Context(), source.GetId(), "second", client.ForkOptions{Input: map[string]string{"name": "new"}})
	require.NoError(t, err)
	var names []string
	for _, file := range all(t, c.Files(t.Context(), fork.GetId())) {
		names = append(names, file.GetName())
	}
	assert.Equal(t, []string{"kept", "new"}, names)
}

func TestASubscriberGetsInheritedEventsOnlyIfItAsks(t *testing.T) {
	c := connect(t)
	source := finish(t, c, start(t, c, `{name: w, steps: [{id: a, set: 1}, {id: b, set: 2}]}`, nil))
	fork, err := c.Fork(t.Context(), source.GetId(), "b", client.ForkOptions{})
	require.NoError(t, err)
	for inherited, want := range map[bool][]int64{false: {1, 4, 5, 6, 7}, true: {1, 2, 3, 4, 5, 6, 7}} {
		credentials, err := c.NATSCredentials(t.Context(), fmt.Sprint("inherited-", inherited))
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		var seqs []int64
		require.NoError(t, subscriber.Run(ctx, credentials, subscriber.Options{Run: fork.GetId(), Inherited: inherited}, func(_ context.Context, e *eventv1.Event) error {
			if seqs = append(seqs, e.GetSeq()); e.GetRunCompleted() != nil {
				stop()
			}
			return nil
		}))
		stop()
		assert.Equal(t, want, seqs)
	}
}
