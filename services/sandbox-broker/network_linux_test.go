package sandboxbroker

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

const (
	siteKey               = "k3y-5d1c0e77"
	withoutProxyVariables = "unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy\n"
)

// internet is a broker for which api, open and other.example.com lead to servers on loopback.
type internet struct {
	*broker
	plainURL string
	requests atomic.Int64
	// authorization is that of the latest request.
	authorization atomic.Value
	site          atomic.Pointer[http.Handler]
}

func newInternet(t *testing.T, network *sandboxv1.Network, programs ...string) *internet {
	drivertest.NeedNative(t)
	s := &internet{}
	secure, plain := httptest.NewTLSServer(s), httptest.NewServer(s)
	t.Cleanup(secure.Close)
	t.Cleanup(plain.Close)
	roots := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	routes := map[string]string{"127.0.0.2:80": plain.Listener.Addr().String()}
	for _, name := range []string{"api", "open", "other"} {
		routes[name+".example.com:443"], routes[name+".example.com:80"] = secure.Listener.Addr().String(), plain.Listener.Addr().String()
	}
	s.plainURL = plain.URL
	s.broker = newBroker(t, func(n *node.Node) {
		n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = config.NativeDriver, true
		n.Config.Egress = config.Egress{CAFile: roots, ConnectTo: routes, AllowPrivate: []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}}}
	})
	// A sandbox keeps the policy that it started with, so this one is not the test's.
	probe := otherRun(s.broker, "probe")
	for _, program := range programs {
		if probe("command -v "+program+" || true") == "" {
			require.Empty(t, os.Getenv("EGRESS_CLIENTS"), "the sandbox has no %s; install it in /usr", program)
			t.Skipf("the sandbox has no %s", program)
		}
	}
	s.putSecret("KEY", siteKey, "api.example.com")
	s.sandbox.Network = network
	return s
}

// serve puts a site in the place of the one that only echoes.
func (s *internet) serve(site http.Handler) { s.site.Store(&site) }

func (s *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	got := r.Header.Get("Authorization")
	s.requests.Add(1)
	s.authorization.Store(strings.Join(r.Header.Values("Authorization"), ","))
	w.Header().Set("Echo", got)
	if site := s.site.Load(); site != nil {
		(*site).ServeHTTP(w, r)
		return
	}
	switch r.URL.Path {
	case "/gzip":
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, got)
	case "/brotli":
		w.Header().Set("Content-Encoding", "br")
	case "/pieces":
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Late")
		for _, letter := range got {
			fmt.Fprint(w, string(letter))
			_ = http.NewResponseController(w).Flush()
		}
		w.Header().Set("Late", got)
	default:
		fmt.Fprintf(w, "<%s>", got)
	}
}

func withHeader(template string) *sandboxv1.Network {
	headers := map[string]string{"authorization": template}
	return &sandboxv1.Network{Allow: []*sandboxv1.HostRule{{Host: "api.example.com", Headers: headers}, {Host: "open.example.com"}}}
}

func TestClientsReachAllowedHostsWithOrWithoutProxyVariables(t *testing.T) {
	for program, fetch := range map[string]string{
		"curl":    `curl -sS -H 'Authorization: mine' $url`,
		"python3": `python3 -c 'import sys, urllib.request as u; print(u.urlopen(u.Request(sys.argv[1], headers={"Authorization": "mine"})).read().decode(), end="")' $url`,
		"node":    `node -e 'fetch(process.argv[1], {headers: {Authorization: "mine"}}).then(r => r.text()).then(t => process.stdout.write(t))' $url`,
	} {
		t.Run(program, func(t *testing.T) {
			s := newInternet(t, withHeader("Bearer $KEY"), program)
			for _, before := range []string{"", withoutProxyVariables} {
				got := s.sh(before + "for url in http://open.example.com https://open.example.com https://api.example.com; do " + fetch + "; done")
				assert.Equal(t, "<mine><mine><Bearer [secret KEY]>", got)
				assert.Equal(t, "Bearer "+siteKey, s.authorization.Load())
			}
		})
	}
}

func TestRepliesAreScrubbed(t *testing.T) {
	s := newInternet(t, withHeader("basic:$KEY"), "curl")
	pair := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + siteKey))
	for _, path := range []string{"/", "/gzip", "/pieces"} {
		got := s.sh("curl -sSi --compressed https://api.example.com" + path)
		assert.Equal(t, "Basic "+pair, s.authorization.Load())
		assert.Equal(t, 2, strings.Count(got, "Basic [secret KEY]"), got)
		assert.NotContains(t, got, pair)
	}
	assert.Contains(t, s.sh("curl -sS https://api.example.com/brotli"), "cannot be searched for secrets")
}

func TestASecretIsNeverInAHeadersName(t *testing.T) {
	headers := map[string]string{"Authorization": "$KEY", "X-$KEY": "plain"}
	s := newInternet(t, &sandboxv1.Network{Allow: []*sandboxv1.HostRule{{Host: "api.example.com", Headers: headers}}}, "curl")
	s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "plain", r.Header.Get("X-$KEY"), "only a value refers to a secret")
		// A name changes its case on the way, after which it would match no spelling of the secret.
		w.Header().Set("Seen-"+r.Header.Get("Authorization"), "dropped")
		w.Header().Set("Seen", "kept")
	}))
	got := strings.ToLower(s.sh("curl -sSi https://api.example.com"))
	assert.Contains(t, got, "seen: kept")
	assert.NotContains(t, got, "dropped")
	assert.NotContains(t, got, siteKey)
}

func TestRefusalsSendNothingAndAreReported(t *testing.T) {
	network := withHeader("Bearer $KEY")
	network.Allow = append(network.Allow, &sandboxv1.HostRule{Host: "127.0.0.1"}, &sandboxv1.HostRule{Host: "other.example.com:443", Headers: map[string]string{"Key": "$KEY"}})
	s := newInternet(t, network, "curl")
	for arguments, reason := range map[string]string{
		"http://other.example.com":                                   "not among the sandbox's hosts",
		"--noproxy '*' http://other.example.com":                     "not among the sandbox's hosts",
		"--noproxy '*' https://unlisted.test":                        "not among the sandbox's hosts",
		"https://unlisted.test":                                      "not among the sandbox's hosts",
		"https://other.example.com":                                  "the secret KEY may not go to other.example.com:443",
		"http://api.example.com":                                     "only over TLS",
		"-H 'Host: open.example.com' https://api.example.com":        "the Host header differs",
		"--connect-to ::open.example.com: https://other.example.com": "the TLS server name differs",
		"--noproxy '' " + s.plainURL:                                 "the server's own machine",
	} {
		reply, err := s.send(s.request("curl -fsS " + arguments))
		require.NoError(t, err)
		assert.NotZero(t, reply.GetExit().GetCode(), arguments)
		require.Len(t, reply.GetRefusals(), 1, "%s: %v", arguments, reply)
		assert.Contains(t, reply.GetRefusals()[0].GetReason(), reason)
		assert.NotContains(t, reply.String(), siteKey)
	}
	assert.Zero(t, s.requests.Load())

	// These are more than a sandbox may have open at once, so each must give its place back.
	reply, err := s.send(s.request("curl -s 'https://host[1-150].test' https://host1.test"))
	require.NoError(t, err)
	require.Len(t, reply.GetRefusals(), 20)
	assert.EqualValues(t, 2, reply.GetRefusals()[0].GetCount())
}

func TestDenyAllReportsRefusedNames(t *testing.T) {
	s := newInternet(t, nil, "curl")
	reply, err := s.send(s.request("env; test ! -e /run/runmesh/ca.pem; curl -sS https://open.example.com"))
	require.NoError(t, err)
	assert.Contains(t, string(reply.GetExit().GetStderr()), "Could not resolve host")
	assert.NotRegexp(t, "PROXY|SSL_CERT_FILE", string(reply.GetExit().GetStdout()))
	require.Len(t, reply.GetRefusals(), 1)
	assert.Equal(t, "open.example.com", reply.GetRefusals()[0].GetHost())
	assert.Zero(t, s.requests.Load())
}

func TestWildcardsAndSubnets(t *testing.T) {
	everything, loopback := []*sandboxv1.HostRule{{Host: "*"}}, []string{"127.0.0.0/8"}
	for _, c := range []struct {
		network   *sandboxv1.Network
		url, want string
	}{
		{&sandboxv1.Network{Allow: everything}, "https://other.example.com", "<>"},
		{&sandboxv1.Network{Allow: []*sandboxv1.HostRule{{Host: "*.example.com"}}}, "https://other.example.com", "<>"},
		{&sandboxv1.Network{Allow: everything, DenySubnets: loopback}, "http://other.example.com", "subnets.deny"},
		{&sandboxv1.Network{AllowSubnets: loopback}, "http://127.0.0.2", "<>"},
		{&sandboxv1.Network{AllowSubnets: loopback}, "http://other.example.com", "not among"},
	} {
		t.Run(c.want, func(t *testing.T) {
			assert.Contains(t, newInternet(t, c.network, "curl").sh("curl -sS "+c.url), c.want)
		})
	}
}

func TestTheLocalDriverRefusesAPolicy(t *testing.T) {
	s := newInternet(t, nil)
	for _, network := range []*sandboxv1.Network{{}, withHeader("x")} {
		s.sandbox = &brokerv1.Sandbox{Provider: config.LocalDriver, Network: network}
		s.fails(s.request("true"), "workflow failed", "cannot enforce sandbox.network")
	}
	s.sandbox.Network = &sandboxv1.Network{Allow: []*sandboxv1.HostRule{{Host: "*"}}}
	s.sh("true")
}

func TestSecretsInTheEnvironment(t *testing.T) {
	s := newInternet(t, withHeader("x"), "curl")
	s.sandbox.Secrets = []string{"KEY"}
	s.fails(s.request("true"), "workflow failed", "--allow-env")
	_, err := secretv1.NewSecretServiceClient(s.conn).PutSecret(meshtest.AsOperator(t.Context()), &secretv1.PutSecretRequest{Name: "KEY", Value: siteKey, AllowEnv: true})
	require.NoError(t, err)
	exit := s.exit(s.request(`printf '%s %s k3y' ${#KEY} $KEY; echo $KEY >&2`))
	assert.Equal(t, "12 [secret KEY] k3y", string(exit.GetStdout()))
	assert.Equal(t, "[secret KEY]\n", string(exit.GetStderr()))
	reply, err := s.send(s.request("curl -s https://$KEY.test"))
	require.NoError(t, err)
	assert.Contains(t, reply.String(), "[secret KEY].test:443")
	assert.NotContains(t, reply.String(), siteKey)
}

func TestThePolicyHoldsForAnMCPServer(t *testing.T) {
	s := newInternet(t, withHeader("Bearer $KEY"), "curl")
	installServer(t, s.broker)
	server := scripted(t, s.broker, "curl -s https://api.example.com https://other.example.com > got; exec ./serve "+currentMCP)
	server.value("count", "{}")
	assert.Equal(t, "<Bearer [secret KEY]>", s.sh("cat got"))
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestThePolicyHoldsForAWorker(t *testing.T) {
	s := newInternet(t, withHeader("Bearer $KEY"), "curl")
	visit, err := brokerv1.NewVisitServiceClient(s.conn).Visit(s.AsService(t.Context()))
	require.NoError(t, err)
	request := &workerv1.UseSandboxRequest{}
	require.NoError(t, protojson.Unmarshal([]byte(`{"run": {"script": "curl -s https://api.example.com https://other.example.com > got"}}`), request))
	require.NoError(t, visit.Send(&brokerv1.VisitRequest{Ticket: s.ticket("tool", scope.All()...), Sandbox: s.sandbox, Request: request}))
	require.NoError(t, visit.CloseSend())
	_, err = visit.Recv()
	require.NoError(t, err)
	assert.Equal(t, "<Bearer [secret KEY]>", s.sh("cat got"))
	assert.EqualValues(t, 1, s.requests.Load())
}
