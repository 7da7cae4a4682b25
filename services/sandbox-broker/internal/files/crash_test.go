package files

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func TestADeletedFileStaysDeletedAfterACrash(t *testing.T) {
	mesh := meshtest.New(t)
	if mesh.JetStream.Conn().ConnectedServerVersion() == "2.15.3" {
		t.Skip("before 2.15.4, NATS does not record a purge that empties a block which it has to keep")
	}
	store, err := Open(t.Context(), mesh.JetStream, 64<<20)
	require.NoError(t, err)
	put := func(size int) string {
		file, err := store.Put(t.Context(), "tenant", "name", "", bytes.NewReader(make([]byte, size)))
		require.NoError(t, err)
		return file.GetId()
	}
	remove := func(id string) { require.NoError(t, store.Delete(t.Context(), "tenant", id)) }

	// NATS stores in blocks of 8 MB. The last file to go is the last message of a block that also
	// records deletions in the block before.
	put(1)
	remove(put(9 << 20))
	last := put(1)
	remove(put(9 << 20))
	remove(last)
	mesh.RequireCrashChangesNothing(filestore.Stream)
}
