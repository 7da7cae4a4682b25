package sandboxbroker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

func withLocal(n *node.Node) {
	n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = config.LocalDriver, true
}

// leave has a run make a sandbox and a checkpoint. With no status, the journal does not know the run.
func (b *broker) leave(run string, status runv1.RunStatus) {
	if status != runv1.RunStatus_RUN_STATUS_UNSPECIFIED {
		runs, err := journal.Open(b.t.Context(), b.JetStream)
		require.NoError(b.t, err)
		started := &eventv1.Event{Tenant: auth.DefaultTenant, RunId: run, Seq: new(int64(1)), Payload: &eventv1.Event_RunStarted{}}
		_, err = runs.Append(b.t.Context(), nil, &runv1.Run{Id: run, Status: status, LastSeq: 1}, []*eventv1.Event{started})
		require.NoError(b.t, err)
	}
	request := b.request("echo kept > file")
	request.Ticket.RunId = run
	b.exit(request)
}

func (b *broker) awaitLog(words ...string) {
	for len(words) > 0 {
		line := <-b.logged
		words = slices.DeleteFunc(words, func(word string) bool { return strings.Contains(line, word) })
	}
}

func (b *broker) localSandboxes() (names []string) {
	entries, err := os.ReadDir(filepath.Join(b.node.DataDir, "sandboxes", config.LocalDriver, auth.DefaultTenant))
	require.NoError(b.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestOrphansGoAtStartAndNothingElseDoes(t *testing.T) {
	b := newBroker(t, withLocal)
	b.leave("run_live", runv1.RunStatus_RUN_STATUS_WAITING)
	b.leave("run_ended", runv1.RunStatus_RUN_STATUS_FAILED)
	b.leave("run_unknown", runv1.RunStatus_RUN_STATUS_UNSPECIFIED)
	direct, err := sandboxv1.NewSandboxServiceClient(b.conn).CreateSandbox(meshtest.AsOperator(t.Context()), &sandboxv1.CreateSandboxRequest{})
	require.NoError(t, err)
	b.stop()
	for _, name := range []string{"sbx_forgotten", "notes"} {
		require.NoError(t, os.Mkdir(filepath.Join(b.node.DataDir, "sandboxes", config.LocalDriver, auth.DefaultTenant, name), 0o700))
	}

	b.start()
	b.awaitLog("holder=run_unknown")
	assert.ElementsMatch(t, []string{"run_live", direct.GetSandbox().GetId(), "notes"}, b.localSandboxes())
	store, err := checkpoint.Open(t.Context(), b.JetStream)
	require.NoError(t, err)
	holders, err := store.Holders(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []checkpoint.Holder{{Tenant: auth.DefaultTenant, Name: "run_live"}, {Tenant: auth.DefaultTenant, Name: "run_ended"}}, holders)
}

func TestOrphansAreLookedForRegularly(t *testing.T) {
	b := newBroker(t, withLocal, func(n *node.Node) { n.Config.Sandboxes.ReconcileEvery = units.Duration(20 * time.Millisecond) })
	for _, name := range []string{"run_first", "run_second"} {
		require.NoError(t, os.MkdirAll(filepath.Join(b.node.DataDir, "sandboxes", config.LocalDriver, auth.DefaultTenant, name), 0o700))
		b.awaitLog("sandbox=" + name)
	}
	assert.Empty(t, b.localSandboxes())
}

func TestABrokerOnTheWrongNATSDeletesNoLiveRunsFiles(t *testing.T) {
	first := newBroker(t, withLocal)
	first.leave("run_live", runv1.RunStatus_RUN_STATUS_WAITING)
	first.stop()
	other := newBroker(t, withLocal, func(n *node.Node) {
		n.DataDir, n.Config.Sandboxes.ReconcileEvery = first.node.DataDir, units.Duration(20*time.Millisecond)
	})
	other.leave("run_z", runv1.RunStatus_RUN_STATUS_WAITING)
	other.end("run_z")
	other.awaitLog("made with another NATS", "sandbox=run_z")
	assert.Equal(t, []string{"run_live"}, other.localSandboxes())
	first.start()
}

func (b *broker) end(run string) {
	runs, err := journal.Open(b.t.Context(), b.JetStream)
	require.NoError(b.t, err)
	tail, err := runs.Tail(b.t.Context(), auth.DefaultTenant, run)
	require.NoError(b.t, err)
	last := &eventv1.Event{Tenant: auth.DefaultTenant, RunId: run, Seq: new(int64(2)), Payload: &eventv1.Event_RunCancelled{}}
	_, err = runs.Append(b.t.Context(), tail, &runv1.Run{Id: run, Status: runv1.RunStatus_RUN_STATUS_CANCELLED, LastSeq: 2}, []*eventv1.Event{last})
	require.NoError(b.t, err)
}
