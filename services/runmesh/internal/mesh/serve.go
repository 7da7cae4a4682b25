package mesh

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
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
	// NATS is the server's URL, which may hold a user and a password.
	NATS string
	// NATSCreds is the path of a NATS credentials file.
	NATSCreds string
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
	keys, err := auth.NewKeyring(os.Getenv("RUNMESH_TOKEN"), os.Getenv("RUNMESH_SECRET"))
	if err != nil {
		return fmt.Errorf("%w, and the same for every service", err)
	}
	n := node.Node{Config: s.Config, Keys: keys, Log: s.Log, DataDir: s.DataDir}
	if n.Listener, err = listen(ctx, cmp.Or(s.GRPC, defaultAddresses[s.Name]), "grpc"); err != nil {
		return err
	}
	defer n.Listener.Close()
	log := s.Log.With("service", s.Name)
	listening := log.With("grpc", n.Listener.Addr().String())

	w := wiring{peers: map[string]string{}}
	for name, address := range defaultAddresses {
		w.peers[name] = cmp.Or(s.Peers[name], address)
	}
	if s.Name == APIGateway {
		if w.http, err = listen(ctx, cmp.Or(s.HTTP, DefaultHTTP), "http"); err != nil {
			return err
		}
		defer w.http.Close()
		listening = listening.With("http", w.http.Addr().String())
	} else {
		if n.JetStream, err = s.connect(ctx, log); err != nil {
			return err
		}
		defer n.JetStream.Conn().Close()
	}
	listening.Info("listening")
	defer context.AfterFunc(ctx, func() { log.Info(stopping) })()
	return w.run(ctx, s.Name, n)
}

func (s Service) connect(ctx context.Context, log *slog.Logger) (jetstream.JetStream, error) {
	if s.NATS == "" {
		return nil, errors.New("this service needs NATS; give its URL with --nats or RUNMESH_NATS, like nats://USER:PASSWORD@HOST:4222")
	}
	options := []nats.Option{nats.Name("runmesh " + s.Name)}
	if s.NATSCreds != "" {
		options = append(options, nats.UserCredentials(s.NATSCreds))
	}
	js, err := topology.Connect(ctx, s.NATS, s.Config.Events, log, options...)
	if err != nil {
		return nil, fmt.Errorf("%w; check --nats and its credentials, and that the server has JetStream on", err)
	}
	if !js.Conn().AuthRequired() {
		log.Warn("NATS asks for no credentials, so anyone who reaches it can read and change every run")
	}
	if s.Name == Scheduler {
		s.checkSync(ctx, log)
	}
	return js, nil
}

// checkSync warns unless NATS is known to sync before it acknowledges. Only its monitoring port
// tells an ordinary account that.
func (s Service) checkSync(ctx context.Context, log *slog.Logger) {
	const risk = "without `jetstream { sync_interval: always }` in its config, a power cut loses up to two minutes of acknowledged events"
	if s.NATSMonitor == "" {
		log.Warn("cannot tell whether NATS syncs every write, which --nats-monitor would check; " + risk)
		return
	}
	switch always, err := syncsAlways(ctx, s.NATSMonitor); {
	case err != nil:
		log.Warn("cannot tell whether NATS syncs every write; "+risk, "error", err)
	case !always:
		log.Warn("NATS does not sync every write; " + risk)
	}
}

func syncsAlways(ctx context.Context, monitor string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitor, "/")+"/jsz", http.NoBody)
	if err != nil {
		return false, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var report struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	}
	err = json.NewDecoder(response.Body).Decode(&report)
	return report.Config.SyncAlways, err
}
