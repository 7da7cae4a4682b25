package sandboxbroker

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted/standin"
)

func withE2B(t *testing.T) (*standin.Server, func(*node.Node)) {
	vendor := standin.E2B(t)
	t.Setenv("TEST_E2B_KEY", standin.Key)
	return vendor, func(n *node.Node) {
		n.Config.Sandboxes.E2B = &config.E2B{Hosted: config.Hosted{APIKeyEnv: "TEST_E2B_KEY", BaseURL: vendor.URL}, SandboxURL: vendor.URL}
	}
}

func (b *broker) create(request *sandboxv1.CreateSandboxRequest) (string, error) {
	reply, err := sandboxv1.NewSandboxServiceClient(b.conn).CreateSandbox(meshtest.AsOperator(b.t.Context()), request)
	return reply.GetSandbox().GetId(), err
}

func TestAFailingProviderHidesNoOther(t *testing.T) {
	vendor, setUp := withE2B(t)
	b := newBroker(t, withLocal, setUp, func(n *node.Node) { n.Config.Sandboxes.Quotas = map[string]int{config.LocalDriver: 3} })
	ctx, sandboxes := meshtest.AsOperator(t.Context()), sandboxv1.NewSandboxServiceClient(b.conn)
	near, err := b.create(&sandboxv1.CreateSandboxRequest{})
	require.NoError(t, err)
	far, err := b.create(&sandboxv1.CreateSandboxRequest{Provider: config.E2BDriver})
	require.NoError(t, err)
	vendor.Fail("GET /v2/sandboxes", slices.Repeat([]standin.Fault{{Status: http.StatusForbidden}}, 10)...)

	listed, err := sandboxes.ListSandboxProviders(ctx, &sandboxv1.ListSandboxProvidersRequest{})
	require.NoError(t, err)
	require.Len(t, listed.GetProviders(), 3)
	e2b, local := listed.GetProviders()[0], listed.GetProviders()[1]
	assert.Contains(t, e2b.GetError(), "403")
	assert.NotContains(t, e2b.GetError(), standin.Key)
	assert.Equal(t, []any{"local", int32(1), int32(1), int32(3), ""}, []any{local.GetName(), local.GetCount(), local.GetRunning(), local.GetQuota(), local.GetError()})

	outcome, err := sandboxes.KillSandboxes(ctx, &sandboxv1.KillSandboxesRequest{All: true})
	require.NoError(t, err)
	assert.Equal(t, []string{near}, outcome.GetKilled())
	assert.Contains(t, outcome.GetFailures()[far], "403")

	b.stop()
	vendor.Fail("GET /v2/sandboxes")
	require.Len(t, vendor.Machines(), 1)
	b.start()
	b.awaitLog("sandbox=" + far)
	assert.Empty(t, vendor.Machines())
}

func TestAHostedProviderIsLentSecretsOnlyForTheirHostsAndKeepsSnapshots(t *testing.T) {
	const value = "lent-value-5b1c"
	vendor, setUp := withE2B(t)
	b := newBroker(t, setUp)
	_, err := secretv1.NewSecretServiceClient(b.conn).PutSecret(meshtest.AsOperator(t.Context()),
		&secretv1.PutSecretRequest{Name: "KEY", Value: value, Hosts: []string{"api.example.com"}})
	require.NoError(t, err)
	policy := func(host string) *sandboxv1.Network {
		return &sandboxv1.Network{Allow: []*sandboxv1.HostRule{{Host: host, Headers: map[string]string{"Authorization": "Bearer $KEY"}}}}
	}
	b.sandbox.Provider, b.sandbox.Network = config.E2BDriver, policy("*.example.com")
	b.fails(b.request("true"), "workflow failed", "may not go to all of that")
	assert.Empty(t, vendor.Machines())

	b.sandbox.Network = policy("api.example.com")
	assert.NotContains(t, b.sh("echo built > file; echo a host echoed "+value), value)
	assert.Contains(t, string(vendor.Machines()[0].Network), "Bearer "+value)

	taken, err := brokerv1.NewCommandServiceClient(b.conn).TakeSnapshot(b.AsService(t.Context()),
		&brokerv1.TakeSnapshotRequest{Tenant: auth.DefaultTenant, RunId: runID, Sandbox: b.sandbox, Workflow: "base"})
	require.NoError(t, err)
	require.Nil(t, taken.GetError())
	b.sandbox = &brokerv1.Sandbox{Name: "2", From: "base"}
	b.fails(b.request("true"), "workflow failed", "set sandbox.provider to e2b")
	b.sandbox.Provider = config.E2BDriver
	assert.Equal(t, "built\n", b.sh("cat file"))
	_, err = sandboxv1.NewSnapshotServiceClient(b.conn).DeleteSnapshot(meshtest.AsOperator(t.Context()), &sandboxv1.DeleteSnapshotRequest{Id: runID})
	require.NoError(t, err)
	assert.Equal(t, 1, vendor.Snapshots(), "the run that started from it still needs it")
}

func TestAtAQuotaIdleSandboxesGiveWayRunsWaitAndDirectUseIsRefused(t *testing.T) {
	b := newBroker(t, withLocal, func(n *node.Node) { n.Config.Sandboxes.Quotas = map[string]int{config.LocalDriver: 1} })
	b.sh("echo kept > file")
	id, err := b.create(&sandboxv1.CreateSandboxRequest{})
	require.NoError(t, err)
	_, err = b.create(&sandboxv1.CreateSandboxRequest{})
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.ErrorContains(t, err, "sandboxes.quotas.local")

	finish := b.held(b.request("cat file"), "waits for a place")
	_, err = sandboxv1.NewSandboxServiceClient(b.conn).KillSandbox(meshtest.AsOperator(t.Context()), &sandboxv1.KillSandboxRequest{Id: id})
	require.NoError(t, err)
	reply, err := finish()
	require.NoError(t, err)
	assert.Equal(t, "kept\n", string(reply.GetExit().GetStdout()))
	assert.Equal(t, []string{runID}, b.localSandboxes())
}
