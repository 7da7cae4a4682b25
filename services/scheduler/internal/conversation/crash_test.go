package conversation

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestMessagesThatWereWrittenTwiceStayDeletedAfterACrash(t *testing.T) {
	mesh := meshtest.New(t)
	store, err := Open(t.Context(), mesh.JetStream)
	require.NoError(t, err)
	require.NoError(t, store.Save(t.Context(), Name{Tenant: "other"}, history(1, "kept")))
	_, err = store.writeParts(t.Context(), chat, history(1, "deleted"))
	require.NoError(t, err)
	require.NoError(t, store.Save(t.Context(), chat, history(1, "deleted")))
	require.NoError(t, store.Delete(t.Context(), chat))
	mesh.RequireCrashChangesNothing(topology.ConversationsStream)
}
