package index

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func newIndex(t *testing.T) *Index {
	runs, err := journal.Open(t.Context(), meshtest.New(t).JetStream)
	require.NoError(t, err)
	x, err := Open(t.Context(), filepath.Join(t.TempDir(), "index.db"), runs)
	require.NoError(t, err)
	meshtest.Go(t, func(ctx context.Context) error {
		_ = x.Follow(ctx)
		return x.Close()
	})
	return x
}

func store(t *testing.T, x *Index, tenant string, run *runv1.Run, e *eventv1.Event) *journal.Commit {
	e.Tenant, e.RunId, e.Seq, run.LastSeq = tenant, run.GetId(), new(int64(1)), 1
	commit, err := x.journal.Append(t.Context(), nil, run, []*eventv1.Event{e})
	require.NoError(t, err)
	return commit
}

func TestEveryListingWalksAnIndexInItsOrder(t *testing.T) {
	x, now := newIndex(t), time.Now()
	const failed = runv1.RunStatus_RUN_STATUS_FAILED
	for index, query := range map[string]Query{
		"by_tenant":          {From: &now, Until: &now},
		"by_workflow":        {Workflow: "w", After: Key{1, 1}},
		"by_status":          {Status: failed},
		"by_workflow_status": {Workflow: "w", Status: failed, From: &now},
		"by_parent":          {Parent: "p", Status: failed, Metadata: []string{"a=b"}},
		"by_pair":            {Workflow: "w", Metadata: []string{"a=b", "c=d"}},
	} {
		text, args := query.sql()
		steps, err := current(t.Context(), x, func(step *string) []any { return []any{new(int), new(int), new(int), step} }, "EXPLAIN QUERY PLAN "+text, args...)
		require.NoError(t, err)
		assert.Regexp(t, `INDEX `+index+` \(.*created`, steps[0])
		assert.NotRegexp(t, `SCAN|TEMP B-TREE`, strings.Join(steps, "\n"))
	}
}

func TestATenantSeesOnlyItsOwn(t *testing.T) {
	x := newIndex(t)
	asked := &eventv1.Event{Type: "approval.requested", Payload: &eventv1.Event_ApprovalRequested{ApprovalRequested: &eventv1.ApprovalRequested{Id: "apr_1"}}}
	store(t, x, "ours", &runv1.Run{Id: "a", ParentRunId: "p", Metadata: &corev1.Json{Text: `{"k":"v"}`}}, asked)
	for tenant, want := range map[string]int{"ours": 1, "theirs": 0} {
		for _, query := range []Query{{}, {Parent: "p"}, {Metadata: []string{"k=v"}}} {
			query.Tenant, query.Size = tenant, 10
			runs, _, err := x.List(t.Context(), query)
			require.NoError(t, err)
			assert.Len(t, runs, want)
		}
		approvals, _, err := x.Approvals(t.Context(), ApprovalQuery{Tenant: tenant, Size: 10})
		require.NoError(t, err)
		assert.Len(t, approvals, want)
	}
}

func TestWhatACommandLeftIsSharedWithARunThatAttachesIt(t *testing.T) {
	x := newIndex(t)
	maker := store(t, x, "default", &runv1.Run{Id: "maker"}, &eventv1.Event{Payload: &eventv1.Event_SandboxCommandCompleted{
		SandboxCommandCompleted: &eventv1.CommandCompleted{Attachments: []*corev1.File{{Id: "own"}, {Id: "shared"}}},
	}})
	user := store(t, x, "default", &runv1.Run{Id: "user"}, &eventv1.Event{Payload: &eventv1.Event_RunStarted{
		RunStarted: &eventv1.RunStarted{Attachments: []*corev1.File{{Id: "shared"}}},
	}})
	bury := func(tail *journal.Commit) []string {
		tombstone, err := x.journal.Bury(t.Context(), tail)
		require.NoError(t, err)
		files, err := x.UnsharedFiles(t.Context(), tombstone)
		require.NoError(t, err)
		return files
	}
	assert.Empty(t, bury(user))
	assert.ElementsMatch(t, []string{"own", "shared"}, bury(maker))
}

func TestAnEndedRunIsKeptWholeUntilItIsDeleted(t *testing.T) {
	x := newIndex(t)
	complete := func(id, input string) *journal.Commit {
		rules := &corev1.Redaction{Keys: []string{"pin"}}
		first := store(t, x, "ours", &runv1.Run{Id: id, Redaction: rules}, &eventv1.Event{Payload: &eventv1.Event_RunStarted{
			RunStarted: &eventv1.RunStarted{Input: &corev1.Json{Text: input}, Attachments: []*corev1.File{{Id: "file"}}},
		}})
		require.NoError(t, x.catchUp(t.Context()))
		assert.Nil(t, x.whole(t.Context(), "ours", id), "it has not ended")
		last, err := x.journal.Append(t.Context(), first, &runv1.Run{Id: id, Redaction: rules, Status: runv1.RunStatus_RUN_STATUS_COMPLETED, LastSeq: 2}, []*eventv1.Event{{
			Tenant: "ours", Seq: new(int64(2)), Payload: &eventv1.Event_RunCompleted{RunCompleted: &eventv1.RunCompleted{Output: &corev1.Json{Text: "7"}}},
		}})
		require.NoError(t, err)
		require.NoError(t, x.catchUp(t.Context()))
		return last
	}
	complete("large", `"`+strings.Repeat("x", keptBytes)+`"`)
	assert.Nil(t, x.whole(t.Context(), "ours", "large"))

	last := complete("small", `{"pin":1234}`)
	run := x.whole(t.Context(), "ours", "small")
	assert.JSONEq(t, `{"pin": "[redacted]"}`, run.GetInput().GetText())
	assert.Equal(t, "7", run.GetOutput().GetText())
	assert.Len(t, run.GetAttachments(), 1)
	assert.Nil(t, x.whole(t.Context(), "theirs", "small"))

	_, err := x.journal.Bury(t.Context(), last)
	require.NoError(t, err)
	assert.Nil(t, x.Whole(t.Context(), "ours", "small"))
}
