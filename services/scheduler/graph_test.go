package scheduler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

func TestARunsOutputFitsTheSchemaInItsGraph(t *testing.T) {
	f := newFixture(t)
	f.register(`
name: shapes
steps:
  - {id: all, parallel: [&one {id: one, set: 1, output_schema: {type: integer}}, {id: skipped, if: false, fail: no}]}
  - {id: race, strategy: race, parallel: [{id: slow, sleep: 1h}, *one]}
  - {id: settled, strategy: all_settled, parallel: [*one, {id: bad, fail: no}]}
  - {id: none, branch: [{when: false, do: [*one]}]}
  - {id: passes, loop: {while: true, max: 2}, do: [*one]}
  - {id: items, map: [true, false], tolerate: 1, do: [{id: bad, if: "${{ item }}", fail: no}]}
  - {id: continued, continue_on_error: true, sequence: [{id: bad, fail: no}]}
  - {id: logged, log: hi}
`)
	reply, err := f.GetWorkflowGraph(f.ctx, &workflowv1.GetWorkflowGraphRequest{Ref: "shapes"})
	require.NoError(t, err)
	output, err := schema.Compile(reply.GetGraph().GetOutputSchema().GetText())
	require.NoError(t, err)
	assert.NoError(t, output.Check(f.wait(f.start("shapes", "{}")).GetOutput().GetText()))
	assert.Error(t, output.Check("{}"))
}

func TestAGraphHasTheSchemasOfBorrowedTools(t *testing.T) {
	f := newFixture(t)
	f.register("name: lender\ntools: {t: {worker: q, output_schema: {type: integer}}}")
	f.register("name: user\nuses: [lender]\nsteps: [{id: a, tool: t}]")
	reply, err := f.GetWorkflowGraph(f.ctx, &workflowv1.GetWorkflowGraphRequest{Ref: "user"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"integer"}`, reply.GetGraph().GetSteps().GetNodes()[0].GetOutputSchema().GetText())

	_, err = f.GetWorkflowGraph(f.ctx, &workflowv1.GetWorkflowGraphRequest{Ref: "nobody"})
	assert.Equal(t, codes.NotFound, status.Code(err))
}
