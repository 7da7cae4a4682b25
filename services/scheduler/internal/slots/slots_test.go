package slots

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

func TestARunThatQueuedTwiceAndLeftIsNotBackAfterACrash(t *testing.T) {
	mesh := meshtest.New(t)
	queues, err := Open(t.Context(), mesh.JetStream, func(context.Context, string, string, int64) (bool, error) { return true, nil })
	require.NoError(t, err)
	for _, wish := range []machine.Slot{
		{Run: "stays", Ticket: 1, Want: true}, {Run: "leaves", Ticket: 1, Want: true}, {Run: "leaves", Ticket: 2, Want: true}, {Run: "leaves", Ticket: 2},
	} {
		wish.Tenant, wish.Limit = "tenant", 1
		require.NoError(t, queues.Do(t.Context(), &wish))
	}
	mesh.RequireCrashChangesNothing(topology.SlotsStream)
}
