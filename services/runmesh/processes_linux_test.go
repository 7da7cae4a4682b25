package main

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
	sandboxbroker "github.com/runmesh/runmesh/services/sandbox-broker"
)

// twin follows a service's name in that of its second replica.
const twin = "/twin"

// processes is a mesh of a process for each service, on an outside NATS. Its maps are by name.
type processes struct {
	u         *user
	addresses map[string]string
	http      string
	running   map[string]*background
}

// startProcesses gives some services a twin.
func startProcesses(u *user, config string, twins ...string) *processes {
	u.useNATS(meshtest.New(u.t))
	u.configure(config)
	return serveAll(u, twins...)
}

func (u *user) useNATS(outside *meshtest.Mesh) {
	url := strings.Replace(outside.NATS.URL(), "//", "//runmesh:"+outside.Keys.NATSPassword("runmesh")+"@", 1)
	u.env = append(u.env, "RUNMESH_NATS="+url, "RUNMESH_TOKEN="+meshtest.Token, "RUNMESH_SECRET="+meshtest.Secret)
}

// configure writes a config with which commands run on this machine.
func (u *user) configure(config string) {
	if native, _ := sandboxbroker.Diagnose(u.t.Context(), u.t.TempDir()); !native {
		config += anyMachine
	}
	u.write("runmesh.yaml", config)
}

// serveAll starts the services on the NATS of the user's environment.
func serveAll(u *user, twins ...string) *processes {
	p := &processes{u: u, addresses: map[string]string{}, http: reserve(u.t), running: map[string]*background{}}
	for _, service := range mesh.Services {
		p.addresses[service] = reserve(u.t)
	}
	for _, service := range twins {
		p.addresses[service+twin] = reserve(u.t)
	}
	for name := range p.addresses {
		p.start(name)
	}
	return p
}

func (p *processes) dataOf(name string) string {
	if strings.HasSuffix(name, twin) {
		return filepath.Join(p.u.data(), twin)
	}
	return p.u.data()
}

func (p *processes) start(name string) {
	args := []string{"serve", strings.TrimSuffix(name, twin), "--grpc", p.addresses[name], "--http", p.http, "--data", p.dataOf(name)}
	for _, peer := range mesh.Services {
		if peer != mesh.APIGateway {
			args = append(args, "--"+peer, strings.TrimSuffix(p.addresses[peer]+","+p.addresses[peer+twin], ","))
		}
	}
	p.running[name] = p.u.start(args...)
	p.running[name].await("serving")
}

func (p *processes) kill(name string) {
	require.NoError(p.u.t, p.running[name].command.Process.Kill())
	assert.NotRegexp(p.u.t, "DATA RACE|level=ERROR", p.running[name].end(-1))
}

func (p *processes) killAndRestart(name string) {
	p.kill(name)
	p.start(name)
}

// replicaID returns what events and sandboxes' ids call a process.
func (p *processes) replicaID(name string) string {
	id, err := os.ReadFile(filepath.Join(p.dataOf(name), strings.TrimSuffix(name, twin), "replica"))
	require.NoError(p.u.t, err)
	return strings.TrimSpace(string(id))
}

func (p *processes) dial(token string) *client.Client {
	c, err := client.Dial(p.addresses[mesh.APIGateway], token)
	require.NoError(p.u.t, err)
	p.u.t.Cleanup(func() { _ = c.Close() })
	return c
}

// startNATSCluster returns the URLs of three empty servers.
func startNATSCluster(t *testing.T) string {
	var routes []*url.URL
	for range 3 {
		routes = append(routes, &url.URL{Scheme: "nats", Host: reserve(t)})
	}
	portOf := func(address string) int {
		_, text, _ := net.SplitHostPort(address)
		port, err := strconv.Atoi(text)
		require.NoError(t, err)
		return port
	}
	var urls []string
	for i, route := range routes {
		address := reserve(t)
		node, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("nats-", i), Host: "127.0.0.1", Port: portOf(address), NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: portOf(route.Host)}, Routes: routes,
		})
		require.NoError(t, err)
		node.Start()
		t.Cleanup(func() {
			node.Shutdown()
			node.WaitForShutdown()
		})
		require.True(t, node.ReadyForConnections(time.Minute))
		urls = append(urls, "nats://"+address)
	}
	return strings.Join(urls, ",")
}

// reserve holds a port for the whole test. Linux lets a server listen on it, and gives it to nobody
// who asks for a free one, so a server can come back on it.
func reserve(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	require.NoError(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", address.(*syscall.SockaddrInet4).Port)
}
