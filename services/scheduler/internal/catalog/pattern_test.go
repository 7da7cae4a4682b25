package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func TestAPinnedPatternOutlastsAnUpgrade(t *testing.T) {
	const tenant, name = "acme", "pattern-vote"
	mesh, ctx := meshtest.New(t), t.Context()
	old, err := Open(ctx, mesh.JetStream, mesh.Config.Limits)
	require.NoError(t, err)
	caller, err := old.Register(ctx, tenant, "name: caller\nagents: {a: {model: m}}\nsteps: [{id: s, workflow: pattern-vote, agents: {a: a}}]")
	require.NoError(t, err)
	pins, err := old.Pin(ctx, tenant, caller)
	require.NoError(t, err)

	upgraded, err := Open(ctx, mesh.JetStream, mesh.Config.Limits)
	require.NoError(t, err)
	upgraded.patterns = func() map[string]workflow.Pattern {
		return map[string]workflow.Pattern{name: {Source: "name: pattern-vote\nsteps: [{id: new, set: 1}]", Definition: &workflow.Workflow{}}}
	}
	pinned, err := upgraded.Resolve(ctx, tenant, name+"@"+pins[name])
	require.NoError(t, err)
	definition, err := upgraded.Definition(ctx, tenant, name, pinned.GetDigest(), pins)
	require.NoError(t, err)
	assert.Equal(t, workflow.Patterns()[name].Definition.Description, definition.Description)

	pins, err = upgraded.Pin(ctx, tenant, caller)
	require.NoError(t, err)
	definition, err = old.Definition(ctx, tenant, name, pins[name], pins)
	require.NoError(t, err, "a scheduler that is not upgraded yet may get the run")
	assert.Equal(t, "new", definition.Steps[0].ID)

	listed, err := upgraded.List(ctx, tenant, "caller")
	require.NoError(t, err)
	require.Len(t, listed, 1)
	assert.Equal(t, pins[name], listed[0].GetDigest())
}
