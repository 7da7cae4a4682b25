package records

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestARecordThatWasReplacedStaysDeletedAfterACrash(t *testing.T) {
	mesh, ctx := meshtest.New(t), t.Context()
	shelf, err := Open[*emptypb.Empty](ctx, mesh.JetStream)
	require.NoError(t, err)
	kept, deleted := topology.DirectSubject("tenant", "kept"), topology.DirectSubject("tenant", "deleted")
	for _, subject := range []string{kept, deleted} {
		require.NoError(t, shelf.Put(ctx, subject, nil, 0))
		first, err := shelf.Last(ctx, subject)
		require.NoError(t, err)
		require.NoError(t, shelf.Put(ctx, subject, nil, first.Sequence))
		require.ErrorIs(t, shelf.Put(ctx, subject, nil, first.Sequence), ErrChanged)
	}
	require.NoError(t, shelf.Delete(ctx, deleted))
	require.Equal(t, map[string]uint64{kept: 1}, mesh.AfterCrash().Subjects(topology.SandboxesStream))
}
