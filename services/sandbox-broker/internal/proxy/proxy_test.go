package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
)

// soon is longer than anything here takes, and shorter than any of the proxy's own time-outs.
const soon = 10 * time.Second

// fixture is a proxy on the host's loopback, for which host.test:443 leads to a listener of the test.
type fixture struct {
	*Proxy
	t    *testing.T
	host *net.TCPListener
	// asked and written are what the proxy wanted of its sandbox, and names is its name server.
	asked   []driver.Endpoint
	written []string
	names   string
}

func newFixture(t *testing.T, hostPatience time.Duration, hosts ...string) *fixture {
	f := &fixture{t: t}
	var err error
	f.host, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.host.Close() })
	server := config.Default()
	server.Egress = config.Egress{
		ConnectTo:    map[string]string{"host.test:443": f.host.Addr().String()},
		AllowPrivate: []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}},
	}
	guard, err := egress.New(server)
	require.NoError(t, err)
	// With this, any policy but an empty one brings a bundle of certificates.
	server.Egress.CAFile = os.DevNull
	policy := &egress.Policy{}
	for _, host := range hosts {
		require.NoError(t, policy.Allow(host, nil))
	}
	f.Proxy, err = (&Opener{Guard: guard, Config: server, hostPatience: hostPatience}).Open(t.Context(), f, driver.ID{}, policy)
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) ListenAt(_ context.Context, at driver.Endpoint) (*os.File, error) {
	f.asked = append(f.asked, at)
	if at.UDP {
		socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(f.t, err)
		defer socket.Close()
		f.names = socket.LocalAddr().String()
		return socket.File()
	}
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(f.t, err)
	defer socket.Close()
	return socket.File()
}

func (f *fixture) WriteFile(_ context.Context, path string, _ io.Reader) error {
	f.written = append(f.written, path)
	return nil
}

// ask sends the proxy a request line, and returns both ends of what that opens.
func (f *fixture) ask(line string) (client, host *net.TCPConn) {
	f.t.Helper()
	address := netip.MustParseAddrPort(strings.TrimPrefix(f.Env()["HTTPS_PROXY"], "http://"))
	client, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = client.Close() })
	_, err = fmt.Fprintf(client, "%s HTTP/1.1\r\nHost: host.test\r\n\r\n", line)
	require.NoError(f.t, err)
	deadline := time.Now().Add(soon)
	require.NoError(f.t, f.host.SetDeadline(deadline))
	host, err = f.host.AcceptTCP()
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = host.Close() })
	require.NoError(f.t, client.SetDeadline(deadline))
	require.NoError(f.t, host.SetDeadline(deadline))
	return client, host
}

func (f *fixture) tunnel() (client, host *net.TCPConn) {
	f.t.Helper()
	client, host = f.ask("CONNECT host.test:443")
	reply, err := http.ReadResponse(bufio.NewReader(client), &http.Request{Method: http.MethodHead})
	require.NoError(f.t, err)
	require.NoError(f.t, reply.Body.Close())
	require.Equal(f.t, http.StatusOK, reply.StatusCode)
	return client, host
}

func (f *fixture) say(conn net.Conn, text string) {
	f.t.Helper()
	_, err := io.WriteString(conn, text)
	require.NoError(f.t, err)
}

func (f *fixture) rest(conn net.Conn) string {
	f.t.Helper()
	text, err := io.ReadAll(conn)
	require.NoError(f.t, err)
	return string(text)
}

func TestHalfClosedTunnelsToASilentHostGiveTheirPlacesBack(t *testing.T) {
	f := newFixture(t, 10*time.Millisecond, "host.test")
	for range mostConnections + 1 {
		client, _ := f.tunnel()
		f.say(client, "request")
		require.NoError(t, client.Close())
	}
	assert.Eventually(t, func() bool { return len(f.places) == 0 }, soon, time.Millisecond)
}

func TestAHalfClosedTunnelCarriesTheAnswer(t *testing.T) {
	f := newFixture(t, 0, "host.test")
	for _, request := range []string{"request", ""} {
		client, host := f.tunnel()
		f.say(client, request)
		require.NoError(t, client.CloseWrite())
		assert.Equal(t, request, f.rest(host))
		f.say(host, "answer")
		require.NoError(t, host.Close())
		assert.Equal(t, "answer", f.rest(client))
	}
}

func TestAHalfClosedTunnelLastsWhileTheHostSpeaks(t *testing.T) {
	const hostPatience = 500 * time.Millisecond
	f := newFixture(t, hostPatience, "host.test")
	client, host := f.tunnel()
	require.NoError(t, client.CloseWrite())
	for end := time.Now().Add(3 * hostPatience); time.Now().Before(end); {
		f.say(host, "a")
		_, err := client.Read(make([]byte, 1))
		require.NoError(t, err)
	}
	assert.Empty(t, f.rest(client))
}

func TestADialEndsWithTheRequestThatBeganIt(t *testing.T) {
	f := newFixture(t, 0, "host.test")
	client, host := f.ask("GET https://host.test/")
	// The host never answers the hello, which starts with this byte.
	_, err := host.Read(make([]byte, 1))
	require.NoError(t, err)
	require.NoError(t, client.Close())
	assert.Contains(t, f.rest(host), "host.test")
}

func TestAnEmptyPolicyHasOnlyANameServerThatNotesRefusals(t *testing.T) {
	assert.Equal(t, []string{bundlePath}, newFixture(t, 0, "host.test").written)

	f := newFixture(t, 0)
	assert.Equal(t, []driver.Endpoint{driver.Nameserver}, f.asked)
	assert.Empty(t, f.written)
	assert.Empty(t, f.Env())
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", f.names)
	}}
	_, err := resolver.LookupHost(t.Context(), "host.test.")
	require.ErrorContains(t, err, "no such host")
	assert.Equal(t, []Refusal{{"host.test", "host.test is not among the sandbox's hosts; add it to sandbox.network.allow", 1}}, f.TakeRefusals())
}
