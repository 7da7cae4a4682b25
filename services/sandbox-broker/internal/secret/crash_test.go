package secret

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func TestASecretThatWasReplacedStaysDeletedAfterACrash(t *testing.T) {
	mesh, ctx := meshtest.New(t), t.Context()
	store, err := Open(ctx, mesh.JetStream, mesh.Keys)
	require.NoError(t, err)
	for _, name := range []string{"KEPT", "DELETED", "DELETED"} {
		_, err = store.Put(ctx, "acme", Secret{Info{Name: name}, "value"})
		require.NoError(t, err)
	}
	require.NoError(t, store.Delete(ctx, "acme", "DELETED"))

	store, err = Open(ctx, mesh.AfterCrash().JetStream, mesh.Keys)
	require.NoError(t, err)
	_, err = store.Get(ctx, "acme", "DELETED")
	require.ErrorAs(t, err, new(NotFoundError))
	listed, err := store.List(ctx, "acme", "")
	require.NoError(t, err)
	require.Len(t, listed, 1)
}
