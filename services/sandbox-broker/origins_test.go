package sandboxbroker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// leaveBase leaves a snapshot of the workflow "base", whose file has its run's id, and deletes the run.
func (b *broker) leaveBase(run string) {
	request := b.request("printf " + run + " > file")
	request.Ticket.RunId = run
	b.exit(request)
	reply, err := brokerv1.NewCommandServiceClient(b.conn).TakeSnapshot(b.AsService(b.t.Context()),
		&brokerv1.TakeSnapshotRequest{Tenant: auth.DefaultTenant, RunId: run, Workflow: "base", Sandbox: b.sandbox})
	require.NoError(b.t, err)
	require.Nil(b.t, reply.GetError())
	b.deleteCheckpoints(run)
}

func (b *broker) deleteCheckpoints(run string) {
	_, err := brokerv1.NewCustodyServiceClient(b.conn).DeleteCheckpoints(b.AsService(b.t.Context()),
		&brokerv1.DeleteCheckpointsRequest{Tenant: auth.DefaultTenant, RunId: run})
	require.NoError(b.t, err)
}

// fromBase reads the file in a new sandbox of a run, as a step's own copy or a rollback would.
func (b *broker) fromBase(run, name string) string {
	request := b.request("cat file")
	request.Ticket.RunId, request.Sandbox = run, &brokerv1.Sandbox{Name: name, From: "base"}
	return string(b.exit(request).GetStdout())
}

func TestAllOfARunsSandboxesStartFromOneSnapshot(t *testing.T) {
	b := newBroker(t, withLocal)
	b.leaveBase("old")
	assert.Equal(t, "old", b.fromBase("early", "1"))
	b.leaveBase("new")
	assert.Equal(t, "old", b.fromBase("early", "2"))
	assert.Equal(t, "new", b.fromBase("late", ""))

	for _, id := range []string{"old", "new"} {
		_, err := sandboxv1.NewSnapshotServiceClient(b.conn).DeleteSnapshot(meshtest.AsOperator(t.Context()), &sandboxv1.DeleteSnapshotRequest{Id: id})
		require.NoError(t, err)
	}
	crashed := b.AfterCrash()
	other := newBroker(t, withLocal, func(n *node.Node) { n.JetStream = crashed.JetStream })
	assert.Equal(t, "old", other.fromBase("early", "3"))

	other.deleteCheckpoints("early")
	other.deleteCheckpoints("late")
	assert.Empty(t, crashed.Subjects(topology.SandboxesStream))
	assert.Empty(t, crashed.Subjects(topology.CheckpointsStream))
}

func TestOnlyLiveRunsKeepTheirOrigins(t *testing.T) {
	b := newBroker(t, withLocal)
	b.leaveBase("base")
	b.leave("run_live", runv1.RunStatus_RUN_STATUS_WAITING)
	b.leave("run_ended", runv1.RunStatus_RUN_STATUS_FAILED)
	for _, run := range []string{"run_live", "run_ended", "run_unknown"} {
		b.fromBase(run, "1")
	}
	b.stop()
	b.start()
	b.awaitLog("holder=run_unknown")
	subjects := b.Subjects(topology.SandboxesStream)
	assert.Contains(t, subjects, topology.OriginSubject(auth.DefaultTenant, "run_live"))
	assert.Len(t, subjects, 2, "that and the snapshot")
}
