package node_test

import (
	"context"
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

func TestOnlyTheSameMeshConnectsAndOnlyToTheServiceItMeant(t *testing.T) {
	n := meshtest.New(t).Node()
	n.Identity = certs.NewAuthority(meshtest.Secret).Issue(node.SandboxBroker)
	meshtest.Go(t, func(ctx context.Context) error { return n.Serve(ctx, func(*grpc.Server) {}) })
	check := func(secure *tls.Config) error {
		conn, err := rpc.Dial(n.Listener.Addr().String(), secure)
		require.NoError(t, err)
		defer conn.Close()
		_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return err
	}

	ours := certs.NewAuthority(meshtest.Secret)
	scheduler := ours.Issue(node.Scheduler)
	require.NoError(t, check(scheduler.Client(node.SandboxBroker)))

	stranger := certs.NewAuthority("the secret of another mesh").Issue(node.Scheduler).Client(node.SandboxBroker)
	trusting := certs.Expect(ours.Root, node.SandboxBroker)
	trusting.Certificates = stranger.Certificates
	for who, secure := range map[string]*tls.Config{
		"plain text": nil, "no certificate": certs.Expect(ours.Root, node.SandboxBroker), "another mesh's certificate": trusting,
	} {
		assert.Equal(t, codes.Unavailable, status.Code(check(secure)), who)
	}
	assert.ErrorContains(t, check(stranger), "give every service the same RUNMESH_SECRET")
	assert.ErrorContains(t, check(scheduler.Client(node.ModelGateway)), "the sandbox-broker answers at the address of the model-gateway")
}
