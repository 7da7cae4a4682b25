package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// tree returns the first of some workflows, with all of them pinned by their names.
func tree(t *testing.T, sources ...string) *workflow.Workflow {
	t.Helper()
	var all []*workflow.Workflow
	pinned := map[string]*workflow.Workflow{}
	for _, source := range sources {
		definition, err := workflow.Parse(source, limits, nil)
		require.NoError(t, err)
		all, pinned[definition.Name] = append(all, definition), definition
	}
	return all[0].Pinning(pinned)
}

func TestAnAgentPassesOnWhatItsChildWorkflowsName(t *testing.T) {
	top := tree(t,
		`{name: top, tools: {kid: {workflow: kid}, gone: {workflow: gone}}, agents: {lead: {model: own/m, tools: [kid, gone]}}, steps: [{id: a, agent: lead, prompt: Go.}]}`,
		`{name: kid, tools: {look: {worker: q}, guard: {worker: q}, pay: {worker: q}, spare: {worker: q}},
  agents: {clerk: {model: p/m, tools: [pay], before_tool: [{tool: guard}]}},
  steps: [{id: a, parallel: [{id: b, tool: look}]}, {id: c, workflow: last, agents: {helper: clerk}}]}`,
		`{name: last, roles: [helper], sandbox: {network: {allow: [x.test]}, models: [q/m]},
  steps: [{id: a, agent: helper, prompt: Go.}, {id: b, workflow: kid}], finally: [{id: c, run: ls}]}`,
	)
	assert.ElementsMatch(t, []string{
		"models:p:call", "models:q:call", "net:x.test:connect", "tools:guard:invoke", "tools:look:invoke", "tools:pay:invoke", "tools:run_code:invoke",
	}, top.PassedScopes(top.Agent("lead"), ""))
}

func TestAWorkflowThatStartsItselfHidesThatCallWhole(t *testing.T) {
	const source = "name: again\nsteps: [{id: a, set: 1}, {id: b, workflow: again, with: {}}]\n"
	assert.Nil(t, tree(t, source).RunRedaction(nil))
	assert.Subset(t, tree(t, source+"redact: {paths: [steps.a.pin]}").RunRedaction(nil).GetPaths(), []string{"output.b.a.pin", "output.b.b"})
}
