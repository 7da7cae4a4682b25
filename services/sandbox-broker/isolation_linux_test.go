package sandboxbroker

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

// widestAndNarrowest runs a test under two policies, with all of loopback in egress.allow_private.
func widestAndNarrowest(t *testing.T, test func(*testing.T, *internet), programs ...string) {
	for name, network := range map[string]*sandboxv1.Network{
		"deny-all":  {},
		"allow-all": {Allow: []*sandboxv1.HostRule{{Host: "*"}}, AllowSubnets: []string{"127.0.0.0/8"}},
	} {
		t.Run(name, func(t *testing.T) { test(t, newInternet(t, network, programs...)) })
	}
}

// cannotReach tries a port of the host's loopback directly and, if there is one, through the proxy.
func (s *internet) cannotReach(port string) {
	s.t.Helper()
	const noConnection = 7
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		url := fmt.Sprintf(" -gsS -m 10 'http://%s:%s'", host, port)
		assert.EqualValues(s.t, noConnection, s.exit(s.request("curl --noproxy '*'"+url)).GetCode(), url)
		if len(s.sandbox.GetNetwork().GetAllow()) == 0 {
			continue
		}
		for _, way := range []string{"", "--proxytunnel"} {
			reply, err := s.send(s.request("curl -f --noproxy '' " + way + url))
			require.NoError(s.t, err)
			assert.Contains(s.t, string(reply.GetExit().GetStderr()), "403", way+url)
			require.Len(s.t, reply.GetRefusals(), 1, way+url)
			assert.Contains(s.t, reply.GetRefusals()[0].GetReason(), "the server's own machine")
		}
	}
}

func TestEgressReachesNoPortOfTheMesh(t *testing.T) {
	widestAndNarrowest(t, func(t *testing.T, s *internet) {
		nats, counted := strings.TrimPrefix(s.NATS.URL(), "nats://"), strings.TrimPrefix(s.plainURL, "http://")
		for _, address := range []string{s.node.Listener.Addr().String(), s.gateway.Addr().String(), nats, counted} {
			_, port, err := net.SplitHostPort(address)
			require.NoError(t, err)
			s.cannotReach(port)
		}
		assert.Zero(t, s.requests.Load())
		reaches := s.exit(s.request("curl -fsS http://open.example.com")).GetCode() == 0
		assert.Equal(t, len(s.sandbox.GetNetwork().GetAllow()) > 0, reaches, "a port that the operator named")
	}, "curl")
}

// otherRun returns a function that runs scripts in the sandbox of a second run.
func otherRun(b *broker, id string) func(script string) string {
	commands := brokerv1.NewCommandServiceClient(b.conn)
	b.t.Cleanup(func() {
		_, err := commands.CloseSandbox(b.AsService(context.Background()), &brokerv1.CloseSandboxRequest{Tenant: auth.DefaultTenant, RunId: id})
		assert.NoError(b.t, err)
	})
	return func(script string) string {
		b.t.Helper()
		request := b.request(script)
		request.Ticket.RunId = id
		exit := b.exit(request)
		require.Zero(b.t, exit.GetCode(), "%s", exit.GetStderr())
		return string(exit.GetStdout())
	}
}

func TestEgressReachesNoListenerOfAnotherRun(t *testing.T) {
	widestAndNarrowest(t, func(t *testing.T, s *internet) {
		// Holding the port on the host makes sure that nobody else's server has it there.
		_, port, err := net.SplitHostPort(meshtest.Listen(t).Addr().String())
		require.NoError(t, err)
		other := otherRun(s.broker, "run2")
		other(`mkfifo ready
			python3 -c 'if True:
				import socket
				port = socket.create_server(("127.0.0.1", ` + port + `))
				name = socket.create_server("\0theirs", family=socket.AF_UNIX)
				open("ready", "w").close()
				for listener in port, name:
					client = listener.accept()[0]
					client.recv(4096)
					client.sendall(b"HTTP/1.0 200 OK\r\n\r\ntheirs")
					client.close()' &
			cat ready`)
		const byName = "curl -sS -m 10 --abstract-unix-socket theirs http://localhost"
		s.cannotReach(port)
		assert.EqualValues(t, 7, s.exit(s.request(byName)).GetCode())
		assert.Equal(t, "theirstheirs", other("curl -sS http://127.0.0.1:"+port+"; "+byName))
	}, "curl", "python3")
}

func TestARunSeesNoFileOrProcessOfTheHostOrOfAnotherRun(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		b := newBroker(t)
		hosts := filepath.Join(b.node.DataDir, "private")
		require.NoError(t, os.WriteFile(hosts, nil, 0o644))
		other := otherRun(b, "run2")
		const places = "/workspace/theirs $HOME/theirs /tmp/theirs /var/tmp/theirs /dev/shm/theirs /usr/local/bin/theirs /theirs"
		other("touch " + places + "; mkfifo ask answer; cat ask theirs > answer &")
		stored, err := filepath.Glob(filepath.Join(b.node.DataDir, "sandboxes/native/*/run2/upper/root/workspace/theirs"))
		require.NoError(t, err)
		require.Len(t, stored, 1)

		assert.Empty(t, b.sh(fmt.Sprintf(`for path in %s '%s' '%s'; do
			for root in '' /proc/[0-9]*/root; do test ! -e "$root$path" || echo "$root$path"; done
		done`, places, hosts, stored[0])))
		assert.Empty(t, b.sh(`for process in /proc/[0-9]*; do
			case $process in /proc/1 | /proc/$$) ;; *) echo $process ;; esac
		done`))
		assert.Equal(t, "alive\n", other("ls "+places+" > /dev/null; cat answer & echo alive > ask; wait"))
	})
}
