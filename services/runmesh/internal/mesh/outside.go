package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

var errBadNATSURL = errors.New("the URL of NATS cannot be read; write it like tls://USER:PASSWORD@HOST:4222, with the password percent-encoded")

// Outside is how to reach a NATS that is not embedded.
type Outside struct {
	// NATS is the servers' URLs, which may hold a user and a password.
	NATS string
	// NATSCreds is the path of a NATS credentials file.
	NATSCreds string
	// NATSCA is the path of the CA of NATS's certificate, and NATSCert and NATSKey those of a client's.
	NATSCA, NATSCert, NATSKey string
	// Insecure allows plain text beyond loopback, to NATS and on a service's public ports.
	Insecure bool
}

// natsOptions refuses plain text beyond loopback.
func (s Outside) natsOptions(log *slog.Logger) ([]nats.Option, error) {
	var options []nats.Option
	if s.NATSCreds != "" {
		options = append(options, nats.UserCredentials(s.NATSCreds))
	}
	// Each of these two turns TLS on whatever the URL says, and reads its files for every connection.
	if s.NATSCA != "" {
		options = append(options, nats.RootCAs(s.NATSCA))
	}
	if s.NATSCert != "" {
		options = append(options, nats.ClientCert(s.NATSCert, s.NATSKey))
	}
	if s.NATSCA != "" || s.NATSCert != "" {
		return options, nil
	}
	if !s.Insecure && !strings.Contains(s.NATS, "tls://") && !strings.Contains(s.NATS, "wss://") {
		// A server on loopback may name others of its cluster that are not.
		options = append(options, nats.IgnoreDiscoveredServers())
	}
	return options, exposure{s.Insecure, log}.checkNATS(s.NATS)
}

func (s Service) connect(ctx context.Context, log *slog.Logger) (jetstream.JetStream, error) {
	if s.NATS == "" {
		return nil, errors.New("this service needs NATS; give its URL with --nats or RUNMESH_NATS, like nats://USER:PASSWORD@HOST:4222")
	}
	options, err := s.natsOptions(log)
	if err != nil {
		return nil, err
	}
	options = append(options, nats.Name("runmesh "+s.Name), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3))
	js, err := topology.Connect(ctx, s.NATS, s.Config, log, options...)
	if errors.Is(err, topology.ErrUntouched) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w; check --nats, its credentials, --nats-ca and --nats-cert, and that the server has JetStream on", err)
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
