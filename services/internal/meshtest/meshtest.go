// Package meshtest gives tests a real embedded JetStream and real gRPC ports on loopback.
package meshtest

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/natsd"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// The operator's token and the secret of every test mesh.
const (
	Token  = "test-operator-token"
	Secret = "test-mesh-secret-0123456789"
)

// Identity is that of every test node, so that one can stand in for any service.
var Identity = certs.NewAuthority(Secret).Issue(node.Scheduler, node.SandboxBroker, node.ModelGateway, node.EventFanout, node.APIGateway)

// Mesh is a NATS server on which a test starts the services that it needs.
type Mesh struct {
	NATS      *natsd.Server
	JetStream jetstream.JetStream
	Keys      *auth.Keyring
	// Config may be changed until a service starts.
	Config *config.Config
	Log    *slog.Logger

	t   testing.TB
	dir string
}

// New starts NATS for the length of the test.
func New(t testing.TB) *Mesh {
	t.Helper()
	return newIn(t, t.TempDir())
}

func newIn(t testing.TB, dir string) *Mesh {
	t.Helper()
	keys, err := auth.NewKeyring(Token, Secret)
	require.NoError(t, err)
	m := &Mesh{Keys: keys, Config: config.Default(), Log: slog.New(slog.NewTextHandler(t.Output(), nil)), t: t, dir: dir}
	m.Config.DrainTimeout = units.Duration(time.Second)

	m.NATS, err = natsd.Start("127.0.0.1:0", dir, keys, nil, m.Log)
	require.NoError(t, err)
	t.Cleanup(m.NATS.Close)
	m.JetStream, err = topology.Connect(t.Context(), m.NATS.URL(), m.Config, m.Log, m.NATS.Credentials())
	require.NoError(t, err)
	t.Cleanup(m.JetStream.Conn().Close)
	return m
}

// Node returns surroundings for a service, with a new port and a new data folder.
func (m *Mesh) Node() *node.Node {
	m.t.Helper()
	return &node.Node{Config: m.Config, Listener: Listen(m.t), JetStream: m.JetStream, Keys: m.Keys, Identity: Identity, Log: m.Log, DataDir: m.t.TempDir()}
}

// AsService returns a context whose calls are another service's.
func (m *Mesh) AsService(ctx context.Context) context.Context {
	return rpc.WithToken(ctx, m.Keys.ServiceToken())
}

// AsOperator returns a context whose calls carry Token.
func AsOperator(ctx context.Context) context.Context {
	return rpc.WithToken(ctx, Token)
}

// Listen opens a free port on loopback.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Dial connects to a test node's port, as another service, for the length of the test.
func Dial(t testing.TB, listener net.Listener) *grpc.ClientConn {
	t.Helper()
	return dial(t, listener, Identity.Client(node.Scheduler))
}

// DialPublic connects to a public port that has no TLS, for the length of the test.
func DialPublic(t testing.TB, listener net.Listener) *grpc.ClientConn {
	t.Helper()
	return dial(t, listener, nil)
}

// AsPeer lets a client of the public API call a test node's port.
func AsPeer() grpc.DialOption {
	return grpc.WithTransportCredentials(rpc.Transport(Identity.Client(node.Scheduler)))
}

func dial(t testing.TB, listener net.Listener, secure *tls.Config) *grpc.ClientConn {
	t.Helper()
	conn, err := rpc.Dial(listener.Addr().String(), secure)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Go runs a service until stop is called or the test ends, and fails the test if the service does.
func Go(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, run(ctx))
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}
