package scheduler

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

func (f *fixture) dropIndex() {
	require.NoError(f.t, os.Remove(filepath.Join(f.dataDir, "index.db")))
}

func TestRunsAreFilteredByTimeParentAndMetadata(t *testing.T) {
	f := newFixture(t)
	f.register(setting("name: child", "x"))
	f.register(`
name: w
steps:
  - {id: draft, metadata: {stage: draft, gone: 1, team: "${{ input.team }}", size: "${{ input.size }}"}}
  - {id: child, workflow: child}
  - {id: final, metadata: {stage: final, gone: null}}
  - {id: last, workflow: child}
`)
	a := f.wait(f.start("w", `{"team": "a=\"é", "size": 1}`))
	b := f.wait(f.start("w", `{"team": "b", "size": [1, 2]}`))
	c := f.wait(f.start("w", `{"team": "b", "size": 1}`))
	ids := func(runs ...*runv1.Run) (ids []string) {
		for _, run := range runs {
			ids = append(ids, run.GetId())
		}
		return ids
	}
	having := func(pairs ...string) []string { return f.list(&runv1.ListRunsRequest{Metadata: pairs, PageSize: 1}) }

	check := func() {
		assert.Equal(t, ids(c, b, a), having("stage=final"))
		assert.Empty(t, having("stage=draft"))
		assert.Empty(t, having("gone=1"))
		assert.Equal(t, ids(a), having(`team=a="é`))
		assert.Equal(t, ids(b), having("size=[1,2]"))
		assert.Equal(t, ids(c), having("team=b", "size=1"))

		assert.Equal(t, ids(c, b), f.list(&runv1.ListRunsRequest{Workflow: "w", StartTime: b.GetCreateTime(), PageSize: 1}))
		assert.Equal(t, ids(b, a), f.list(&runv1.ListRunsRequest{Metadata: []string{"stage=final"}, EndTime: c.GetCreateTime(), PageSize: 1}))
		assert.Len(t, f.list(&runv1.ListRunsRequest{StartTime: timestamppb.New(time.Time{}), EndTime: timestamppb.New(time.Now().AddDate(5000, 0, 0))}), 9)
		assert.Len(t, f.list(&runv1.ListRunsRequest{ParentRunId: b.GetId(), PageSize: 1}), 2)
		assert.Empty(t, f.list(&runv1.ListRunsRequest{ParentRunId: b.GetId(), Metadata: []string{"team=b"}}))

		newest, err := f.ListRuns(f.ctx, &runv1.ListRunsRequest{Workflow: "w"})
		require.NoError(t, err)
		assert.JSONEq(t, `{"stage": "final", "team": "b", "size": 1}`, newest.GetRuns()[0].GetMetadata().GetText())
	}
	check()
	f.stop()
	f.dropIndex()
	f.boot(Config{})
	check()

	for _, bad := range []*runv1.ListRunsRequest{{Metadata: []string{"team"}}, {PageToken: "7"}, {PageToken: "a-b"}} {
		_, err := f.ListRuns(f.ctx, bad)
		assert.Equal(t, codes.InvalidArgument, status.Code(err), bad)
	}
}

// approvalPages returns the messages of each page.
func approvalPages(f *surrounded, request *approvalv1.ListApprovalsRequest) (pages []string) {
	for {
		reply, err := f.approvals.ListApprovals(f.ctx, request)
		require.NoError(f.t, err)
		var messages []string
		for _, approval := range reply.GetApprovals() {
			messages = append(messages, approval.GetMessage())
		}
		pages = append(pages, strings.Join(messages, " "))
		if request.PageToken = reply.GetNextPageToken(); request.GetPageToken() == "" {
			return pages
		}
	}
}

func TestPendingApprovalsAreListedOldestFirst(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(`{name: leaf, steps: [{id: each, map: "${{ input }}", do: [{id: ask, approval: {message: "${{ item }}", payload: {n: 1}}}]}]}`)
	f.register(`{name: top, steps: [{id: below, workflow: leaf}]}`)
	top := f.start("top", `["a", "b", "c"]`)
	child := f.awaitWaitOn("approval", "leaf")
	other := f.start("leaf", `["d"]`)
	f.awaitCommit(func(run *runv1.Run) bool { return run.GetId() == other && len(run.GetWaitingOn()) > 0 })

	assert.Equal(t, []string{"a b", "c d"}, approvalPages(f, &approvalv1.ListApprovalsRequest{PageSize: 2}))
	assert.Equal(t, []string{"a b c"}, approvalPages(f, &approvalv1.ListApprovalsRequest{RunId: top}))
	assert.Equal(t, []string{"a b c"}, approvalPages(f, &approvalv1.ListApprovalsRequest{RunId: child.GetId()}))
	_, err := f.approvals.ListApprovals(f.ctx, &approvalv1.ListApprovalsRequest{RunId: "run_none"})
	assert.Equal(t, codes.NotFound, status.Code(err))

	reply, err := f.approvals.ListApprovals(f.ctx, &approvalv1.ListApprovalsRequest{})
	require.NoError(t, err)
	b := reply.GetApprovals()[1]
	assert.Equal(t, []string{child.GetId(), "leaf", "each[1].ask", "step", `{"n":1}`},
		[]string{b.GetRunId(), b.GetWorkflow(), b.GetStep(), b.GetKind(), b.GetPayload().GetText()})
	_, err = f.approvals.Approve(f.ctx, &approvalv1.ApproveRequest{RunId: b.GetRunId(), Id: b.GetId()})
	require.NoError(t, err)
	assert.Equal(t, []string{"a c d"}, approvalPages(f, &approvalv1.ListApprovalsRequest{}))

	_, err = f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: other})
	require.NoError(t, err)
	f.wait(other)
	f.stop()
	f.dropIndex()
	f.boot(Config{})
	assert.Equal(t, []string{"a c"}, approvalPages(f, &approvalv1.ListApprovalsRequest{}))
}

func TestAPageOfLargeApprovalsIsShorter(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(`{name: w, steps: [{id: each, map: [a, b, c], do: [{id: ask, approval: {message: "${{ item }}", payload: "${{ input }}"}}]}]}`)
	f.start("w", fmt.Sprintf("%q", strings.Repeat("x", 600<<10)))
	f.awaitCommit(func(run *runv1.Run) bool { return len(run.GetWaitingOn()) == 3 })
	assert.Equal(t, []string{"a b", "c"}, approvalPages(f, &approvalv1.ListApprovalsRequest{}))
}

func TestTheIndexGivesARunAsTheJournalDoes(t *testing.T) {
	f := newFixture(t)
	f.register(`
name: w
redact: {keys: [pin], paths: [output.hidden, metadata.team]}
steps:
  - {id: note, metadata: {team: a, stage: b}}
  - {id: half, set: "${{ 2 / input.by }}"}
output: {hidden: 1, pin: 2, half: "${{ steps.half }}"}
`)
	for _, input := range []string{`{"by": 1, "pin": 3}`, `{"by": 0}`} {
		fromJournal := f.wait(f.start("w", input))
		// A listing writes the table.
		f.list(&runv1.ListRunsRequest{})
		got, err := f.GetRun(f.ctx, &runv1.GetRunRequest{Id: fromJournal.GetId()})
		require.NoError(t, err)
		assert.Equal(t, fromJournal.String(), got.GetRun().String())
	}
}
