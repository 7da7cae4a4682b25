// Package cluster runs a replicated mesh as local processes: three NATS servers and two of each service.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// NATS is the kind of the processes that are no service.
const NATS = "nats"

const natsServers, replicas = 3, 2

// Options say how a cluster is laid out.
type Options struct {
	// Runmesh and NATSServer are the programs.
	Runmesh, NATSServer string
	// Dir gets a folder for each process, with its log. A cluster goes on from what is there.
	Dir string
	// Config is the path of the services' config file, if they have one.
	Config string
	// Place gives the nth process its address, and what its command starts with. The default is loopback.
	Place func(n int) (host string, prefix []string, err error)
	// FirstPort is the lowest of the 50 that the processes listen on.
	FirstPort int
}

// Cluster is the processes, none of which has started.
type Cluster struct {
	Processes []*Process
	// Token is the operator's, and NATSURL has the services' login.
	Token, NATSURL string
}

// New lays a cluster out.
func New(options Options) (*Cluster, error) {
	c := &Cluster{}
	for i := range natsServers + replicas*len(mesh.Services) {
		p := &Process{Kind: NATS, Host: "127.0.0.1", port: options.FirstPort + 3*i}
		number := i + 1
		if service := i - natsServers; service >= 0 {
			p.Kind, number = mesh.Services[service/replicas], service%replicas+1
		}
		p.Name = fmt.Sprintf("%s-%d", p.Kind, number)
		p.Dir = filepath.Join(options.Dir, p.Name)
		err := os.MkdirAll(p.Dir, 0o700)
		if options.Place != nil && err == nil {
			p.Host, p.command, err = options.Place(i)
		}
		if err != nil {
			return nil, err
		}
		c.Processes = append(c.Processes, p)
	}
	var credentials [3]string
	for i, name := range []string{"token", "secret", "nats-password"} {
		var err error
		if credentials[i], err = credential(filepath.Join(options.Dir, name)); err != nil {
			return nil, err
		}
	}
	c.Token, c.NATSURL = credentials[0], c.list(NATS, "nats://runmesh:"+credentials[2]+"@", 0)
	for _, p := range c.Processes {
		p.env = []string{"RUNMESH_TOKEN=" + c.Token, "RUNMESH_SECRET=" + credentials[1], "RUNMESH_NATS=" + c.NATSURL}
		if p.Kind != NATS {
			p.command = append(p.command, c.serve(p, options)...)
			continue
		}
		path := filepath.Join(p.Dir, "nats.conf")
		if err := os.WriteFile(path, []byte(c.natsConfig(p, credentials[2])), 0o600); err != nil {
			return nil, err
		}
		p.command = append(p.command, options.NATSServer, "--config", path)
	}
	return c, nil
}

func credential(path string) (string, error) {
	if stored, err := os.ReadFile(path); !errors.Is(err, os.ErrNotExist) {
		return string(stored), err
	}
	value := rand.Text()
	return value, os.WriteFile(path, []byte(value), 0o600)
}

// Of returns the processes of a kind.
func (c *Cluster) Of(kind string) (all []*Process) {
	for _, p := range c.Processes {
		if p.Kind == kind {
			all = append(all, p)
		}
	}
	return all
}

func (p *Process) address(offset int) string {
	return net.JoinHostPort(p.Host, strconv.Itoa(p.port+offset))
}

// Address is a service's for gRPC, and a NATS server's for clients.
func (p *Process) Address() string { return p.address(0) }

// HTTP is an api-gateway's address for REST, and a NATS server's for monitoring.
func (p *Process) HTTP() string { return p.address(1) }

const routePort = 2

func (c *Cluster) list(kind, prefix string, offset int) string {
	var all []string
	for _, p := range c.Of(kind) {
		all = append(all, prefix+p.address(offset))
	}
	return strings.Join(all, ",")
}

func (c *Cluster) natsConfig(p *Process, password string) string {
	return fmt.Sprintf(`server_name: %q
listen: %q
http: %q
jetstream { store_dir: %q, sync_interval: always }
authorization { users: [{user: runmesh, password: %q}] }
cluster {
  name: runmesh
  listen: %q
  authorization { user: route, password: %[5]q }
  routes: ["%[7]s"]
  ping_interval: 2s
}
`, p.Name, p.Address(), p.HTTP(), p.Dir, password, p.address(routePort), strings.ReplaceAll(c.list(NATS, "nats://route:"+password+"@", routePort), ",", `", "`))
}

func (c *Cluster) serve(p *Process, options Options) []string {
	args := []string{options.Runmesh, "serve", p.Kind, "--data", p.Dir, "--grpc", p.Address(), "--nats-monitor", "http://" + c.Processes[0].HTTP()}
	for _, peer := range mesh.Services {
		if peer != mesh.APIGateway {
			args = append(args, "--"+peer, c.list(peer, "", 0))
		}
	}
	if p.Kind == mesh.APIGateway {
		args = append(args, "--http", p.HTTP())
	}
	if options.Config != "" {
		args = append(args, "--config", options.Config)
	}
	if options.Place != nil {
		args = append(args, "--insecure")
	}
	return args
}

// Start returns once a run can start through each api-gateway.
func (c *Cluster) Start(ctx context.Context) error {
	for _, p := range c.Processes {
		if err := p.Start(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	for _, p := range c.Of(mesh.APIGateway) {
		for !answers(ctx, "http://"+p.HTTP()+"/readyz") {
			select {
			case <-ctx.Done():
				return fmt.Errorf("the cluster did not become ready; see the logs below %s", filepath.Dir(p.Dir))
			case <-time.After(200 * time.Millisecond):
			}
		}
	}
	return nil
}

func answers(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// Stop lets each service drain, and then stops NATS.
func (c *Cluster) Stop() {
	for _, p := range append(c.Processes[natsServers:len(c.Processes):len(c.Processes)], c.Of(NATS)...) {
		p.Stop(syscall.SIGTERM)
	}
}
