package modelhttp

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

type (
	request = gatewayv1.ExchangeRequest
	piece   = gatewayv1.ExchangeResponse
	stream  = gatewayv1.CompatService_ExchangeServer
)

type gateway struct {
	gatewayv1.UnimplementedCompatServiceServer

	exchange func(*request, stream) error
}

func (g gateway) Exchange(r *request, s stream) error { return g.exchange(r, s) }

// front is a service that relays every request, with a limit of 16 bytes.
type front struct {
	*httptest.Server
	t      *testing.T
	usages chan *corev1.Usage
}

func start(t *testing.T, patience time.Duration, exchange func(*request, stream) error) front {
	keys, err := auth.NewKeyring(meshtest.Token, "test-mesh-secret-0123456789")
	require.NoError(t, err)
	server, listener := rpc.NewServer(&access.Gate{Keyring: keys}, "", slog.New(slog.DiscardHandler)), meshtest.Listen(t)
	gatewayv1.RegisterCompatServiceServer(server, gateway{exchange: exchange})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	relay := &Relay{Client: gatewayv1.NewCompatServiceClient(meshtest.DialPublic(t, listener)), ServiceToken: keys.ServiceToken(), Limit: 16, Patience: patience}
	f := front{t: t, usages: make(chan *corev1.Usage, 10)}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.usages <- relay.Serve(w, r, &gatewayv1.Caller{Tenant: "t"})
	}))
	t.Cleanup(f.Close)
	return f
}

// send writes a request to a route as it is given, from its headers on.
func (f front) send(path, rest string) net.Conn {
	conn, err := net.Dial("tcp", f.Listener.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: mesh\r\n%s", path, rest)
	require.NoError(f.t, err)
	return conn
}

func (f front) ask(path, rest string) (int, http.Header, io.Reader) {
	response, err := http.ReadResponse(bufio.NewReader(f.send(path, rest)), nil) //nolint:bodyclose // It ends with the connection.
	require.NoError(f.t, err)
	return response.StatusCode, response.Header, response.Body
}

func read(t *testing.T, body io.Reader) string {
	all, err := io.ReadAll(body)
	require.NoError(t, err)
	return string(all)
}

func TestEachPieceArrivesBeforeTheNextIsWritten(t *testing.T) {
	heard := make(chan struct{})
	f := start(t, 0, func(r *request, s stream) error {
		assert.Equal(t, map[string]string{VersionHeader: "\uFFFD"}, r.GetHeaders(), "no token goes along")
		assert.NoError(t, s.Send(&piece{Status: 200, Headers: map[string]string{"Runmesh-Model": "p/m"}, Body: r.GetBody()}))
		<-heard
		return s.Send(&piece{Body: []byte("two"), Usage: &corev1.Usage{OutputTokens: 7}})
	})
	status, header, body := f.ask(MessagesPath, "X-Api-Key: k\r\nAnthropic-Version: \xe9\r\nContent-Length: 3\r\n\r\none")
	assert.Equal(t, 200, status)
	assert.Equal(t, "p/m", header.Get("Runmesh-Model"))
	assert.Equal(t, "one", read(t, io.LimitReader(body, 3)))
	close(heard)
	assert.Equal(t, "two", read(t, body))
	assert.EqualValues(t, 7, (<-f.usages).GetOutputTokens())
}

func TestAReplyThatBreaksOffDoesNotLookWhole(t *testing.T) {
	f := start(t, 0, func(_ *request, s stream) error {
		assert.NoError(t, s.Send(&piece{Status: 200, Body: []byte("one")}))
		return rpc.ErrStopping
	})
	_, _, body := f.ask(ChatPath, "\r\n")
	_, err := io.ReadAll(body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAClientThatStallsIsDropped(t *testing.T) {
	ended := make(chan struct{})
	f := start(t, 50*time.Millisecond, func(_ *request, s stream) error {
		defer close(ended)
		for range 1024 {
			if err := s.Send(&piece{Status: 200, Body: make([]byte, 1<<20)}); err != nil {
				return err
			}
		}
		return s.Send(&piece{Usage: &corev1.Usage{}})
	})
	f.send(ChatPath, "\r\n")
	assert.Nil(t, <-f.usages)
	<-ended

	f.send(ChatPath, "Connection: close\r\nContent-Length: 3\r\n\r\no")
	assert.Nil(t, <-f.usages)
}

func TestRefusalsAreInTheDialectOfTheRoute(t *testing.T) {
	f := start(t, 0, func(*request, stream) error { return rpc.ErrStopping })
	for _, c := range []struct {
		path, rest string
		status     int
		want       string
	}{
		{ChatPath, "Content-Length: 17\r\n\r\n", 413, `{"error":{"code":null,"message":"the request is over the limit of 16 B (limits.model_request)"`},
		{MessagesPath, "Transfer-Encoding: chunked\r\n\r\n11\r\n" + strings.Repeat("a", 17) + "\r\n", 413, `"type":"request_too_large"},"type":"error"}`},
		{ResponsesPath, "Content-Encoding: zstd\r\n\r\n", 415, "send the body uncompressed"},
		{MessagesPath, "Content-Length: 16\r\n\r\n" + strings.Repeat("a", 16), 503, "overloaded_error"},
	} {
		status, _, body := f.ask(c.path, c.rest)
		assert.Equal(t, c.status, status)
		assert.Contains(t, read(t, body), c.want)
	}
}
