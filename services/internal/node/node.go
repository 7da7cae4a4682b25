// Package node holds what every service is given to run with, and serves its gRPC port.
package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/metrics"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Node is one service's surroundings.
type Node struct {
	// Config is the server's config file.
	Config *config.Config
	// Listener is the service's gRPC port.
	Listener net.Listener
	// JetStream has every stream and bucket of package topology. It is nil for the api-gateway.
	JetStream jetstream.JetStream
	// Keys checks tokens.
	Keys *auth.Keyring
	// Identity is what the service shows to the others, and knows them by.
	Identity *certs.Identity
	// Replica is its id among those of its service. It is empty in a mesh of one process.
	Replica string
	// Pipes has, in a mesh of one process, the listeners of the other services by name.
	Pipes Pipes
	// Log has the service's name on it.
	Log *slog.Logger
	// Metrics is nil when they are off.
	Metrics *metrics.Registry
	// DataDir is a folder that exists and that only this process uses.
	DataDir string
	// CheckRoom, when set, refuses new work while the disk under JetStream is nearly full.
	CheckRoom func() error

	gate *access.Gate
}

// Room returns a status error when there is no room to store more.
func (n *Node) Room() error {
	if n.CheckRoom == nil {
		return nil
	}
	return n.CheckRoom()
}

// Gate returns what admits the service's callers. It is first called while the service starts.
func (n *Node) Gate() *access.Gate {
	if n.gate == nil {
		n.gate = access.NewGate(n.Keys, n.JetStream, n.Config)
	}
	return n.gate
}

// Redactor returns that of the server's own rules, which hold for every run.
func (n *Node) Redactor() *redact.Redactor {
	return redact.New(n.Config.Redact.Rules())
}

// Draining returns a context that outlives ctx by the drain timeout.
func (n *Node) Draining(ctx context.Context) (context.Context, context.CancelFunc) {
	draining, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-draining.Done():
		}
		select {
		case <-time.After(time.Duration(n.Config.DrainTimeout)):
		case <-draining.Done():
		}
	}()
	return draining, cancel
}

// Reach connects to a service's replicas, and accepts no other service at their addresses.
func (n *Node) Reach(service, addresses string) (replicas *replica.Set, err error) {
	dial := func(address string) (*grpc.ClientConn, error) {
		return n.Pipes.Dial(service, address, n.Identity.Client(service))
	}
	var sole *grpc.ClientConn
	if n.Replica != "" {
		replicas, err = replica.Open(addresses, dial)
	} else if sole, err = dial(addresses); err == nil {
		replicas = replica.One(sole)
	}
	if err != nil {
		return nil, fmt.Errorf("the address of the %s: %w", service, err)
	}
	return replicas, nil
}

// Serve answers the other services' calls, with health and reflection, until ctx ends. Calls in flight
// then get the drain timeout to finish, so a handler that never ends by itself must watch ctx.
func (n *Node) Serve(ctx context.Context, register func(*grpc.Server), options ...grpc.ServerOption) error {
	return n.serve(ctx, n.Identity.Server(), register, options...)
}

// ServePublic is Serve for a port that asks for no certificate. With no config it is plain text.
func (n *Node) ServePublic(ctx context.Context, secure *tls.Config, register func(*grpc.Server), options ...grpc.ServerOption) error {
	return n.serve(ctx, secure, register, options...)
}

func (n *Node) serve(ctx context.Context, secure *tls.Config, register func(*grpc.Server), options ...grpc.ServerOption) error {
	options = append([]grpc.ServerOption{grpc.Creds(rpc.Transport(secure)), grpc.MaxRecvMsgSize(int(n.Config.Limits.Request())), grpc.ChainUnaryInterceptor(n.lookTwice)}, options...)
	if n.Metrics != nil {
		options = append(options, rpc.Measure(n.Metrics))
	}
	server := rpc.NewServer(n.Gate(), n.Replica, n.Log, options...)
	checks := healthServer{health.NewServer(), n.JetStream, n.Replica}
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
	register(server)

	draining, drained := n.Draining(ctx)
	defer drained()
	context.AfterFunc(draining, server.Stop)
	defer context.AfterFunc(ctx, func() {
		checks.Shutdown()
		server.GracefulStop()
	})()
	if err := server.Serve(n.Listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// healthServer reports a service that has lost NATS as not serving.
type healthServer struct {
	*health.Server
	jetStream jetstream.JetStream
	replica   string
}

func (h healthServer) Check(ctx context.Context, request *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if h.jetStream != nil && !h.jetStream.Conn().IsConnected() {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	if h.replica != "" {
		_ = grpc.SetHeader(ctx, metadata.Pairs(replica.Header, h.replica))
	}
	return h.Server.Check(ctx, request)
}

// lookTwice keeps a client from being told that what it has just stored is not there. See topology.Doubt.
func (n *Node) lookTwice(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	reply, err := handle(ctx, request)
	if status.Code(err) != codes.NotFound || rpc.IsPrivate(call.FullMethod) {
		return reply, err
	}
	if again, doubt := topology.Doubt(ctx, n.JetStream); !again {
		return reply, cmp.Or(doubt, err)
	}
	return handle(ctx, request)
}
