package eventfanout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func (r *run) bury() *journal.Commit {
	tombstone, err := r.mesh.journal.Bury(r.mesh.ctx, r.tail)
	require.NoError(r.mesh.t, err)
	return tombstone
}

// erase tries until a fanout has passed the tombstone, as the scheduler does.
func (m *mesh) erase(tombstone *journal.Commit) {
	for m.journal.Erase(m.ctx, tombstone) != nil {
		require.NoError(m.t, m.ctx.Err())
	}
}

// assertOnly checks that EVENTS holds each event of one run once and in order, and nothing else.
func (m *mesh) assertOnly(r *run) {
	m.t.Helper()
	require.EqualValues(m.t, r.last, m.events().CachedInfo().State.Msgs)
	for i, e := range m.exported(1, r.last) {
		require.Equal(m.t, r.id, e.GetRunId())
		require.EqualValues(m.t, i+1, e.GetSeq())
	}
}

func TestADeletedRunLeavesEventsThoughItsEventsWereTheLast(t *testing.T) {
	m := newMesh(t)
	kept := m.startRun("kept")
	m.startFanout().stop()
	f := m.startFanout()
	deleted := m.startRun("deleted")
	deleted.steps(3)
	deleted.end()
	m.erase(deleted.bury())

	_, err := f.ListEvents(m.ctx, &eventv1.ListEventsRequest{RunId: deleted.id})
	assert.Equal(t, codes.NotFound, status.Code(err))
	f.stop()
	m.assertOnly(kept)

	kept.steps(2)
	m.startFanout().stop()
	m.assertOnly(kept)

	require.NoError(t, m.JetStream.DeleteStream(m.ctx, topology.EventsStream))
	require.NoError(t, topology.Ensure(m.ctx, m.JetStream, m.Config))
	m.startFanout().stop()
	m.assertOnly(kept)
}

func TestEventsIsExactWhileRunsAreDeletedUnderSeveralFanouts(t *testing.T) {
	m := newMesh(t)
	kept := m.startRun("kept")
	fanouts := []fanout{m.startFanout()}
	for _, id := range []string{"a", "b", "c"} {
		deleted := m.startRun(id)
		deleted.wideSteps(2)
		kept.steps(5)
		deleted.end()
		tombstone := deleted.bury()
		fanouts = append(fanouts, m.startFanout())
		kept.steps(5)
		m.erase(tombstone)
	}
	for _, f := range fanouts {
		f.stop()
	}
	m.assertOnly(kept)
}

func TestASlowWatcherOfADeletedRunIsToldThatItIsGone(t *testing.T) {
	m := newMesh(t)
	r := m.startRun("a")
	// Each of these commits has a blob, which the watch reads only when it gets there.
	for range 12 {
		r.commit(stepCompleted(60<<10), stepCompleted(60<<10))
	}
	r.end()
	w := m.startFanout().watch(r, 0)
	m.erase(r.bury())
	var err error
	for err == nil {
		_, err = w.Recv()
	}
	assert.Equal(t, codes.NotFound, status.Code(err), err)
}
