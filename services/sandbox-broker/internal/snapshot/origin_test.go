package snapshot

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const tenant = "tenant"

// elsewhere stands in for a provider that keeps snapshots itself.
type elsewhere struct {
	driver.Driver
	forgotten []string
}

func (e *elsewhere) Forget(_ context.Context, state string) error {
	e.forgotten = append(e.forgotten, state)
	return nil
}

func open(t *testing.T, mesh *meshtest.Mesh, provider driver.Driver) *Catalog {
	checkpoints, err := checkpoint.Open(t.Context(), mesh.JetStream)
	require.NoError(t, err)
	c, err := Open(t.Context(), mesh.JetStream, checkpoints, map[string]driver.Driver{"elsewhere": provider})
	require.NoError(t, err)
	return c
}

func add(t *testing.T, c *Catalog, id string) {
	assert.NoError(t, c.Add(t.Context(), tenant, &brokerv1.SnapshotRecord{
		State: "files-" + id, Snapshot: &sandboxv1.Snapshot{Id: id, Workflow: "base", Provider: "elsewhere"},
	}))
}

func TestBrokersThatRaceAgreeOnARunsOrigin(t *testing.T) {
	mesh := meshtest.New(t)
	states := make(chan string, 4)
	var racing sync.WaitGroup
	for _, id := range []string{"a", "b", "c", "d"} {
		c := open(t, mesh, &elsewhere{})
		racing.Go(func() {
			add(t, c, id)
			if origin, err := c.Origin(t.Context(), tenant, "run", "base"); assert.NoError(t, err) {
				states <- origin.Value.GetState()
			}
		})
	}
	racing.Wait()
	close(states)
	origin, err := open(t, mesh.AfterCrash(), &elsewhere{}).Origin(t.Context(), tenant, "run", "base")
	require.NoError(t, err)
	for state := range states {
		assert.Equal(t, origin.Value.GetState(), state)
	}
}

func TestAProviderKeepsADeletedSnapshotUntilItsLastRunHasEnded(t *testing.T) {
	mesh, ctx, provider := meshtest.New(t), t.Context(), &elsewhere{}
	c, runs := open(t, mesh, provider), []string{"first", "second"}
	add(t, c, "unused")
	add(t, c, "used")
	for _, run := range runs {
		_, err := c.Origin(ctx, tenant, run, "base")
		require.NoError(t, err)
	}
	for _, id := range []string{"unused", "used"} {
		_, err := c.Delete(ctx, tenant, id)
		require.NoError(t, err)
	}
	_, err := c.Origin(ctx, tenant, "late", "base")
	require.ErrorAs(t, err, new(NotFoundError))

	for _, run := range runs {
		assert.Equal(t, []string{"files-unused"}, provider.forgotten)
		require.NoError(t, c.DropOrigin(ctx, tenant, run))
		require.NoError(t, c.ForgetRetired(ctx))
	}
	assert.Equal(t, []string{"files-unused", "files-used"}, provider.forgotten)
	assert.Empty(t, mesh.Subjects(topology.SandboxesStream))
}
