// Package apigateway is the mesh's front door: one gRPC port and one HTTP port that pass each
// call on to the service that owns it. It holds no logic and no state.
package apigateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/runmesh/runmesh/services/api-gateway/internal/backend"
	"github.com/runmesh/runmesh/services/api-gateway/internal/rest"
	"github.com/runmesh/runmesh/services/internal/node"
)

// Config is what the api-gateway runs with.
type Config struct {
	// Node's Listener is the public gRPC port. Its JetStream is not used.
	Node *node.Node
	// HTTP is the port for REST and server-sent events.
	HTTP net.Listener
	// TLS is for both ports, which are plain text when it is nil.
	TLS *tls.Config
	// The gRPC addresses of the other services.
	Scheduler, SandboxBroker, ModelGateway, EventFanout string
}

// Run serves until ctx ends. Watches, waits and workers' streams then end at once, and other calls
// get the drain timeout to finish.
func Run(ctx context.Context, config Config) error {
	group, ctx := errgroup.WithContext(ctx)
	mesh, err := backend.Connect(ctx, config.Node, config.Scheduler, config.SandboxBroker, config.ModelGateway, config.EventFanout)
	if err != nil {
		return err
	}
	defer mesh.Close()
	handler, err := rest.New(ctx, mesh, config.Node.Gate(), config.Node.Config)
	if err != nil {
		return err
	}

	group.Go(func() error { return serveHTTP(ctx, config.Node, config.HTTP, config.TLS, handler) })
	group.Go(func() error {
		return config.Node.ServePublic(ctx, config.TLS, func(server *grpc.Server) {
			for _, api := range mesh.APIs() {
				api.Proxy(server)
			}
		}, grpc.ForceServerCodecV2(backend.Codec))
	})
	return group.Wait()
}

func serveHTTP(ctx context.Context, n *node.Node, listener net.Listener, secure *tls.Config, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         secure.Clone(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(n.Log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() {
		if secure == nil {
			failed <- server.Serve(listener)
		} else {
			failed <- server.ServeTLS(listener, "", "")
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	draining, drained := n.Draining(ctx)
	defer drained()
	if errors.Is(server.Shutdown(draining), context.Canceled) {
		n.Log.WarnContext(ctx, "the drain timeout passed, so the HTTP connections still open are cut off")
	}
	return nil
}
