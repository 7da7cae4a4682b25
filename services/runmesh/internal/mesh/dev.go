package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/metrics"
	"github.com/runmesh/runmesh/services/internal/natsd"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Dev is every service and NATS in one process. They still talk only through gRPC and NATS, over
// connections in memory.
type Dev struct {
	DataDir string
	// HTTP, GRPC and NATS are the addresses to listen on. Port 0 picks a free one.
	HTTP, GRPC, NATS string
	Config           *config.Config
	Log              *slog.Logger
	// Insecure lets ports that have no TLS listen beyond loopback.
	Insecure bool
	// ConfigFile is the absolute path of the file that Config is from, if any.
	ConfigFile string
	// Embedded marks a mesh that lives only as long as one command. It advances only the runs
	// started through it and the one that Resume names, since the others may need another config.
	Embedded bool
	Resume   string
	// Ready is called once a run can start.
	Ready func(Endpoints)
}

// Run serves until ctx ends, and then drains.
func (d Dev) Run(ctx context.Context) error {
	d.HTTP, d.GRPC, d.NATS = cmp.Or(d.HTTP, DefaultHTTP), cmp.Or(d.GRPC, DefaultGRPC), cmp.Or(d.NATS, DefaultNATS)
	public, err := d.secure()
	if err != nil {
		return err
	}
	dir, err := claimDataDir(d.DataDir)
	if err == nil {
		defer dir.release()
		err = d.runIn(ctx, dir, public)
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full; free some space and start again, and every run goes on from its last event", d.DataDir)
	}
	return err
}

// secure returns the certificate of the public ports, or nil if they may go without. Nobody reaches an
// embedded mesh from outside, so a certificate that this user cannot read does not stop a command.
func (d Dev) secure() (*certs.Files, error) {
	if !d.Embedded {
		if public, err := certs.Load(d.Config, d.Log); public != nil || err != nil {
			return public, err
		}
	}
	plain := exposure{d.Insecure, d.Log}
	return nil, cmp.Or(plain.checkPort("http", d.HTTP), plain.checkPort("grpc", d.GRPC), plain.checkPort("nats", d.NATS))
}

func (d Dev) runIn(ctx context.Context, dir *dataDir, public *certs.Files) error {
	paceCollector()
	endpoints := Endpoints{Embedded: d.Embedded, ConfigFile: d.ConfigFile}
	keys, authority, err := loadKeys(dir, &endpoints)
	if err != nil {
		return err
	}
	var registry *metrics.Registry
	if !d.Embedded {
		var stop func()
		if registry, stop, err = serveMetrics(ctx, d.Config, authority, exposure{d.Insecure, d.Log}); err != nil {
			return err
		}
		defer stop()
	}
	pipes := node.Pipes{}
	listeners, err := d.listen(ctx, pipes)
	for _, listener := range listeners {
		defer listener.Close()
	}
	if err != nil {
		return err
	}
	server, err := natsd.Start(d.NATS, dir.file(natsFolder), keys, authority.Issue(natsName).Public(public), d.Log.With("service", natsName))
	if err != nil {
		return explainListen(err, d.NATS, "nats")
	}
	defer server.Close()
	options := []nats.Option{server.Credentials(), server.InProcess()}
	if public != nil {
		endpoints.Root, options = authority.Root.Raw, append(options, nats.Secure(certs.Expect(authority.Root, natsName)))
	}
	js, err := topology.Connect(context.WithoutCancel(ctx), server.URL(), d.Config, d.Log, options...)
	if err != nil {
		return server.Blame(err)
	}
	defer js.Conn().Close()

	w := wiring{peers: map[string]string{}, http: listeners[httpListener], authority: authority, public: public, embedded: d.Embedded, resume: d.Resume}
	for _, name := range Services {
		w.peers[name] = reachable(listeners[name])
	}
	endpoints.HTTP, endpoints.GRPC, endpoints.NATS = reachable(w.http), w.peers[APIGateway], server.URL()

	running := newGroup(ctx)
	for _, name := range Services {
		n := node.Node{Config: d.Config, Listener: listeners[name], JetStream: js, Keys: keys, Log: d.Log, DataDir: dir.path, CheckRoom: server.CheckRoom, Pipes: pipes}
		n.Metrics = registry.For(name)
		running.start(func(ctx context.Context) error { return w.run(ctx, name, n) })
	}
	if w.awaitHealth(running.alive, pipes) == nil {
		if err := dir.announce(endpoints); err != nil {
			return errors.Join(err, running.stop())
		}
		d.Ready(endpoints)
	}
	select {
	case <-running.alive.Done():
		if ctx.Err() != nil {
			d.Log.Info(stopping)
		}
	case <-server.Failed():
		// Nothing more can be stored, so there is nothing to drain for.
		js.Conn().Close()
	}
	return server.Blame(running.stop())
}

func loadKeys(dir *dataDir, endpoints *Endpoints) (*auth.Keyring, *certs.Authority, error) {
	var err error
	if endpoints.Token, err = dir.credential("RUNMESH_TOKEN", tokenFile); err != nil {
		return nil, nil, err
	}
	if os.Getenv("RUNMESH_TOKEN") == "" {
		endpoints.TokenFile = dir.file(tokenFile)
	}
	secret, err := dir.credential("RUNMESH_SECRET", secretFile)
	if err != nil {
		return nil, nil, err
	}
	keys, err := auth.NewKeyring(endpoints.Token, secret)
	return keys, certs.NewAuthority(secret), err
}

const (
	httpListener = "http"
	natsName     = "nats"
)

// listen opens the public ports but NATS's, and a pipe for each other service. After an error it returns
// those that it did open.
func (d Dev) listen(ctx context.Context, pipes node.Pipes) (map[string]net.Listener, error) {
	listeners := map[string]net.Listener{}
	for _, port := range []struct{ name, address, flag string }{{httpListener, d.HTTP, "http"}, {APIGateway, d.GRPC, "grpc"}} {
		listener, err := listen(ctx, port.address, port.flag)
		if err != nil {
			return listeners, err
		}
		listeners[port.name] = listener
	}
	for _, name := range Services {
		if name != APIGateway {
			listeners[name] = pipes.Listen(name)
		}
	}
	return listeners, nil
}

// reachable returns the address at which this machine reaches a listener.
func reachable(listener net.Listener) string {
	if address, ok := listener.Addr().(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(address.Port))
	}
	return listener.Addr().String()
}

// awaitHealth returns once every service has answered.
func (w wiring) awaitHealth(ctx context.Context, pipes node.Pipes) error {
	identity := w.authority.Issue("dev")
	for name, address := range w.peers {
		secure := identity.Client(name)
		if name == APIGateway && w.public == nil {
			secure = nil
		}
		conn, err := pipes.Dial(name, address, secure)
		if err != nil {
			return err
		}
		_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true))
		if err := errors.Join(err, conn.Close()); err != nil {
			return err
		}
	}
	return nil
}
