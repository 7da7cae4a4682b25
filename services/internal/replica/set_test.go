package replica_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/replica"
)

func TestAReplicaIsLostOnlyWhileAnotherAnswers(t *testing.T) {
	mesh, ctx := meshtest.New(t), t.Context()
	addresses, stops := "", map[string]func(){}
	for _, id := range []string{"aaaaaaaa", "bbbbbbbb", "cccccccc"} {
		n := mesh.Node()
		n.Replica, addresses = id, addresses+","+n.Listener.Addr().String()
		stops[id] = meshtest.Go(t, func(ctx context.Context) error { return n.Serve(ctx, func(*grpc.Server) {}) })
	}
	caller := mesh.Node()
	caller.Replica = "caller"
	set, err := caller.Reach(node.SandboxBroker, addresses[1:])
	require.NoError(t, err)
	defer set.Close()
	for id := range stops {
		_, err := set.Named(ctx, id, time.Hour)
		require.NoError(t, err)
	}
	homes, counts := map[string]string{}, map[string]int{}
	for i := range 300 {
		key := fmt.Sprint("run", i)
		homes[key] = set.Place(key, "", time.Hour)
		counts[homes[key]]++
	}
	for id := range stops {
		assert.InDelta(t, 100, counts[id], 30)
	}

	awaitDown := func(id string, left int) {
		stops[id]()
		require.Eventually(t, func() bool { return len(set.Up()) == left }, time.Minute, time.Millisecond)
	}
	awaitDown("aaaaaaaa", 2)
	assert.Equal(t, "aaaaaaaa", set.Place("run", "aaaaaaaa", time.Hour))
	_, err = set.Named(ctx, "aaaaaaaa", 200*time.Millisecond)
	require.ErrorIs(t, err, replica.ErrLost)
	for key, home := range homes {
		assert.Equal(t, home != "aaaaaaaa", set.Place(key, home, 0) == home)
	}

	awaitDown("bbbbbbbb", 1)
	awaitDown("cccccccc", 0)
	assert.Equal(t, "bbbbbbbb", set.Place("run", "bbbbbbbb", 0))
}

func TestAnIDNamesItsHolder(t *testing.T) {
	assert.Equal(t, "aaaaaaaa", replica.HolderOf(replica.Held("sbx_", "aaaaaaaa")))
	assert.Empty(t, replica.HolderOf(replica.Held("sbx_", "")))
	assert.Empty(t, replica.HolderOf("sbx_*.>"))
}
