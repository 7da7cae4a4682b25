package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestAReleaseOutlastsACrash(t *testing.T) {
	mesh := meshtest.New(t)
	store, err := Open(t.Context(), mesh.JetStream)
	require.NoError(t, err)
	r := rig{store, t}
	for _, holder := range []string{"kept", "released"} {
		r.save(r.chain(holder, ""), files{"a": holder})
	}
	r.release("released")
	mesh.RequireCrashChangesNothing(topology.CheckpointsStream)
}
