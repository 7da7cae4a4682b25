package sandboxbroker

import (
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/node"
)

func allowLoopback(n *node.Node) {
	n.Config.Egress.AllowPrivate = []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
}

// site is a user's server. /reply answers as its query says, and /echo with the request.
type site struct {
	*httptest.Server
	requests atomic.Int32
	// hanging gets each request to /hang, which ends only when the broker leaves.
	hanging chan *http.Request
}

func newSite(t *testing.T, start func(*httptest.Server)) *site {
	s := &site{hanging: make(chan *http.Request, 2)}
	s.Server = httptest.NewUnstartedServer(s)
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	body, _ := io.ReadAll(r.Body)
	query := r.URL.Query()
	switch r.URL.Path {
	case "/echo":
		fmt.Fprintf(w, "%s %s|%s|%s|%s", r.Method, r.URL.RawQuery, r.Header.Get("Content-Type"), body, r.Header.Get("Idempotency-Key")+r.Header.Get("Referer"))
	case "/reply":
		w.Header().Set("Location", query.Get("to"))
		w.Header().Set("Content-Type", query.Get("type"))
		if status, err := strconv.Atoi(query.Get("status")); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprint(w, query.Get("body")+r.Header.Get("X-Key"))
	case "/length":
		fmt.Fprint(w, len(r.Header.Get("X-Key")))
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/endless":
		w.Header().Set("Content-Encoding", "gzip")
		zipper := gzip.NewWriter(w)
		for range 1000 {
			if _, err := zipper.Write(make([]byte, 64<<10)); err != nil || zipper.Flush() != nil {
				return
			}
		}
	case "/hang":
		_ = http.NewResponseController(w).Flush()
		s.hanging <- r
		<-r.Context().Done()
	case "/garbage":
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "%s\r\n", r.Header.Get("X-Key"))
		_ = conn.Close()
	default:
		panic(http.ErrAbortHandler)
	}
}

// tool takes a method and a URL with a space between them, and the header X-Key if there is one.
func (b *broker) tool(target, arguments string, key ...string) *brokerv1.CallHttpRequest {
	method, url, _ := strings.Cut(target, " ")
	call := &brokerv1.HttpCall{Method: method, Url: url, Arguments: &corev1.Json{Text: arguments}, IdempotencyKey: "once", Headers: map[string]string{}}
	for _, value := range key {
		call.Headers["x-key"] = value
	}
	return &brokerv1.CallHttpRequest{Ticket: b.request("").GetTicket(), Call: call}
}

// call returns the result, or a failure as "KIND CODE: MESSAGE", marked "tool" if it is the tool's own.
func (b *broker) call(request *brokerv1.CallHttpRequest) string {
	reply, err := brokerv1.NewHttpServiceClient(b.conn).CallHttp(b.AsService(b.t.Context()), request)
	if err != nil {
		return err.Error()
	} else if reply.GetValue() != nil {
		return reply.GetValue().GetText()
	}
	failure := reply.GetFailure()
	assert.False(b.t, failure.GetTransient())
	text := fmt.Sprintf("%s %s: %s", failure.GetError().GetKind(), failure.GetError().GetCode(), failure.GetError().GetMessage())
	if failure.GetToolError() {
		return "tool " + text
	}
	return text
}

func TestRequestsAndReplies(t *testing.T) {
	s := newSite(t, (*httptest.Server).Start)
	b := newBroker(t, allowLoopback, func(n *node.Node) { n.Config.Limits.StepOutput = units.KiB })
	for _, test := range []struct{ target, arguments, want string }{
		{"POST /echo?a=1", `{"n":12345678901234567890}`, jsontext.Of(`POST a=1|application/json|{"n":12345678901234567890}|once`)},
		{"GET /echo?z=%7e&flag", `{"q":"a&b=c é","n":1.10,"l":[1,"x",null,[2]],"o":{"k":true},"no":null,"e":[]}`, `"GET z=%7e&flag&q=a%26b%3Dc+%C3%A9&n=1.10&l=1&l=x&l=%5B2%5D&o=%7B%22k%22%3Atrue%7D|||once"`},
		{"DELETE /echo", `{"id":7}`, `"DELETE id=7|||once"`},
		{"GET /echo?role=guest", `{"role":"admin"}`, `workflow failed: GET /echo: the URL already sets "role"; leave it out of the arguments`},
		{"GET /echo", `[1]`, `workflow failed: GET /echo: the arguments must be an object, because they become the query`},
		{"HEAD /echo", `{}`, `""`},
		{"GET /reply", `{"body":"\ufeff{ \"b\": 1.10, \"a\": 12345678901234567890 }\n"}`, `{"b":1.10,"a":12345678901234567890}`},
		{"GET /reply?body=caf%E9", `{"type":"text/plain; charset=latin1"}`, `"café"`},
		{"GET /reply?body=caf%E9", `{}`, `"caf\ufffd"`},
		{"GET /reply?status=204", `{}`, `""`},
		{"POST /reply?status=503&body=busy", `{}`, `tool workflow tool_failed: POST /reply answered 503 Service Unavailable: busy`},
		{"GET /reply?status=404", `{"body":"` + strings.Repeat("é", 2000) + `"}`, `tool workflow tool_failed: GET /reply answered 404 Not Found: ` + strings.Repeat("é", 1000) + "…"},
		{"GET /reply?body=" + strings.Repeat("x", 1022), `{}`, `"` + strings.Repeat("x", 1022) + `"`},
		{"GET /reply?body=" + strings.Repeat("x", 1023), `{}`, `workflow too_large: GET /reply: the reply is over the limit of 1 KiB (limits.step_output)`},
		{"GET /endless", `{}`, `workflow too_large: GET /endless: the reply is over the limit of 1 KiB (limits.step_output)`},
		{"GET /reply?status=302&to=/echo", `{}`, `"GET |||once"`},
		{"POST /reply?status=303&to=/echo", `{}`, `"GET |||once"`},
		{"POST /reply?status=301&to=/echo", `{}`, `tool workflow tool_failed: POST /reply answered 301 Moved Permanently (to /echo, which is not followed; put that in the tool's url)`},
		{"PUT /reply?status=307&to=/echo", `{}`, `tool workflow tool_failed: PUT /reply answered 307 Temporary Redirect (to /echo, which is not followed; put that in the tool's url)`},
		{"GET /loop", `{}`, `workflow tool_failed: GET /loop: redirected to /loop: that is over the limit of 5 redirects`},
	} {
		got := b.call(b.tool(strings.Replace(test.target, " ", " "+s.URL, 1), test.arguments))
		assert.Equal(t, test.want, strings.ReplaceAll(got, s.URL, ""), test.target)
	}

	own := b.tool("GET "+s.URL+"/echo", "{}")
	own.Call.Headers["host"] = "other.test"
	assert.Contains(t, b.call(own), "runmesh sets the header Host itself")
}

func TestACallIsMadeOnce(t *testing.T) {
	s := newSite(t, (*httptest.Server).Start)
	b := newBroker(t, allowLoopback)
	for _, method := range []string{"GET", "POST"} {
		s.requests.Store(0)
		// The first call would leave a connection, on which net/http would repeat the second.
		first := b.tool(method+" "+s.URL+"/reply?body=1", "{}")
		assert.Equal(t, "1", b.call(first))
		assert.Regexp(t, "^workflow tool_failed: .*closed the connection", b.call(b.tool(method+" "+s.URL+"/abort", "{}")))
		assert.Equal(t, "1", b.call(first))
		assert.EqualValues(t, 2, s.requests.Load())
	}
}

func TestATimeOutOrAReleaseEndsACall(t *testing.T) {
	s := newSite(t, (*httptest.Server).Start)
	b := newBroker(t, allowLoopback)
	request, ended := b.tool("POST "+s.URL+"/hang", "{}"), make(chan string)
	go func() { ended <- b.call(request) }()
	served := <-s.hanging
	b.release(request)
	<-served.Context().Done()
	assert.Equal(t, effect.ErrGone.Error(), <-ended)

	for _, timeout := range []time.Duration{time.Nanosecond, 50 * time.Millisecond} {
		request = b.tool("POST "+s.URL+"/hang", "{}")
		request.Call.Timeout = durationpb.New(timeout)
		assert.Equal(t, "workflow timeout: POST "+s.URL+"/hang: timed out after "+timeout.String(), b.call(request))
	}
}

func TestLoopbackIsRefusedUnlessListed(t *testing.T) {
	s := newSite(t, (*httptest.Server).Start)
	b := newBroker(t)
	for _, url := range []string{s.URL, strings.Replace(s.URL, "127.0.0.1", "localhost", 1)} {
		assert.Regexp(t, "^workflow failed: .* is not a public address; to allow it, add it to egress.allow_private", b.call(b.tool("GET "+url+"/echo", "{}")))
	}
	assert.Zero(t, s.requests.Load())

	b = newBroker(t, allowLoopback)
	elsewhere := strings.Replace(s.URL, "127.0.0.1", "127.0.0.2", 1)
	assert.Regexp(t, "^workflow failed: .* 127.0.0.2 is not a public address", b.call(b.tool("GET "+s.URL+"/reply?status=302&to="+elsewhere, "{}")))
}

func certificate(t *testing.T) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"site.localhost", "*.site.localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}
}

func TestSecretsGoOnlyToTheirHosts(t *testing.T) {
	plain, secure := newSite(t, (*httptest.Server).Start), newSite(t, func(s *httptest.Server) {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate(t)}}
		s.StartTLS()
	})
	wary := newBroker(t, allowLoopback)
	assert.Contains(t, wary.call(wary.tool("GET "+secure.URL, "{}")), "set egress.ca_file")

	b := newBroker(t, allowLoopback, func(n *node.Node) {
		n.Config.Egress.CAFile = filepath.Join(t.TempDir(), "roots.pem")
		require.NoError(t, os.WriteFile(n.Config.Egress.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
		address := secure.Listener.Addr().String()
		n.Config.Egress.ConnectTo = map[string]string{"site.localhost:443": address, "a.site.localhost:443": address, "b.site.localhost:443": address}
	})
	b.putSecret("KEY", "s3cret/value\n", "*.site.localhost", "127.0.0.1")
	b.putSecret("HOOK", "s3cret")
	b.putSecret("PEM", "s3cret\nlines", "127.0.0.1")
	for _, test := range []struct{ url, key, want string }{
		{"https://a.site.localhost/length", "$KEY", `^12$`},
		{"https://a.site.localhost/reply", "Bearer $KEY ${KEY}x $$KEY $5 $", `^"Bearer \[secret KEY\] \[secret KEY\]x \$KEY \$5 \$"$`},
		{"https://a.site.localhost/reply?status=401", "$KEY", `^tool workflow tool_failed: .*Unauthorized: \[secret KEY\]$`},
		{"https://a.site.localhost/reply?status=401&body=" + strings.Repeat("x", 994), "$KEY", `x\[secre…$`},
		{"https://a.site.localhost/garbage", "$KEY", `^workflow tool_failed: .*malformed.*\[secret KEY\]`},
		{"https://a.site.localhost/reply?status=302&to=https://b.site.localhost/length", "$KEY", `^12$`},
		{"https://a.site.localhost/reply?status=302&to=https://site.localhost/length", "$KEY", `^workflow failed: .*redirected to .*KEY may not go to site.localhost:443`},
		{"https://a.site.localhost/reply?status=302&to=" + plain.URL, "$KEY", `leaves TLS`},
		{"https://site.localhost/length", "$KEY", `^workflow failed: .*KEY may not go to site.localhost:443; store it again`},
		{plain.URL + "/length", "$HOOK", `^workflow failed: .*HOOK may not go to 127.0.0.1`},
		{plain.URL + "/length", "$PEM", `^workflow failed: .*PEM holds a line break`},
		{plain.URL + "/length", "$NONE", `^workflow failed: .*there is no secret "NONE"; store it with`},
		{plain.URL + "/length", "$KEY", `^12$`},
	} {
		got := b.call(b.tool("GET "+test.url, "{}", test.key))
		assert.Regexp(t, test.want, got)
		assert.NotContains(t, got, "s3cret")
	}
	assert.EqualValues(t, 1, plain.requests.Load())

	stranger := b.tool("GET "+plain.URL+"/length", "{}", "$KEY")
	stranger.Ticket.Tenant = "other"
	assert.Contains(t, b.call(stranger), `there is no secret "KEY"`)
}
