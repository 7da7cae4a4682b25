package mesh

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Service is one service, against an outside NATS. An address that is empty has its default.
type Service struct {
	// Name is one of Services.
	Name string
	// DataDir may be shared by different services: each takes a folder below it.
	DataDir string
	// GRPC is the address to listen on, and HTTP is the api-gateway's other one.
	GRPC, HTTP string
	Outside
	// NATSMonitor is the URL of NATS's monitoring port, which says whether it syncs every write.
	NATSMonitor string
	// Peers has the other services' gRPC addresses, by name.
	Peers  map[string]string
	Config *config.Config
	Log    *slog.Logger
}

// Run serves until ctx ends, and then drains.
func (s Service) Run(ctx context.Context) error {
	if !slices.Contains(Services, s.Name) {
		return fmt.Errorf("unknown service %q; %s", s.Name, yamldoc.Hint(s.Name, Services))
	}
	s.GRPC, s.HTTP = cmp.Or(s.GRPC, defaultAddresses[s.Name]), cmp.Or(s.HTTP, DefaultHTTP)
	secret := os.Getenv("RUNMESH_SECRET")
	keys, err := auth.NewKeyring(os.Getenv("RUNMESH_TOKEN"), secret)
	if err != nil {
		return fmt.Errorf("%w, and the same for every service", err)
	}
	log := s.Log.With("service", s.Name)
	w := wiring{peers: map[string]string{}, authority: certs.NewAuthority(secret), alone: true}
	if w.public, err = s.secure(log); err != nil {
		return err
	}
	registry, stop, err := serveMetrics(ctx, s.Config, w.authority, exposure{s.Insecure, log})
	if err != nil {
		return err
	}
	defer stop()
	n := node.Node{Config: s.Config, Keys: keys, Log: s.Log, Metrics: registry.For(s.Name), DataDir: s.DataDir}
	if n.Listener, err = listen(ctx, s.GRPC, "grpc"); err != nil {
		return err
	}
	defer n.Listener.Close()
	listening := log.With("grpc", n.Listener.Addr().String())

	for name, address := range defaultAddresses {
		w.peers[name] = cmp.Or(s.Peers[name], address)
	}
	if s.Name == APIGateway {
		if w.http, err = listen(ctx, s.HTTP, "http"); err != nil {
			return err
		}
		defer w.http.Close()
		listening = listening.With("http", w.http.Addr().String(), "tls", w.public != nil)
	} else {
		if n.JetStream, err = s.connect(ctx, log); err != nil {
			return err
		}
		defer n.JetStream.Conn().Close()
	}
	listening.Info("listening")
	paceCollector()
	defer context.AfterFunc(ctx, func() { log.Info(stopping) })()
	return w.run(ctx, s.Name, n)
}

// secure returns the certificate of the public ports, or nil if they may go without. The port of any
// other service has mutual TLS wherever it listens.
func (s Service) secure(log *slog.Logger) (*certs.Files, error) {
	if s.Name != APIGateway {
		return nil, nil
	}
	if public, err := certs.Load(s.Config, log); public != nil || err != nil {
		return public, err
	}
	plain := exposure{s.Insecure, log}
	return nil, cmp.Or(plain.checkPort("http", s.HTTP), plain.checkPort("grpc", s.GRPC))
}
