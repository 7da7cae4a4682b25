// Package egress makes the connections that go out on behalf of workflows, and decides which may.
package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
)

// connectTimeout bounds a dial, and then a TLS handshake.
const connectTimeout = 30 * time.Second

// Guard applies the server's egress config.
type Guard struct {
	allowed   []config.Subnet
	connectTo map[Host]string

	open, loopback *http.Transport
}

// New reads the config's certificates.
func New(server *config.Config) (*Guard, error) {
	roots, err := server.EgressRoots()
	if err != nil {
		return nil, err
	}
	g := &Guard{allowed: server.Egress.AllowPrivate, connectTo: map[Host]string{}}
	for from, to := range server.Egress.ConnectTo {
		host, err := parseHost(from)
		if err != nil {
			return nil, fmt.Errorf("egress.connect_to: %w", err)
		}
		g.connectTo[host] = to
	}
	trust := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	g.open, g.loopback = g.transport(trust, g.check), g.transport(trust, g.checkLoopback)
	return g, nil
}

// Transport sends each request once, through no proxy. For requests that hold a secret, it also
// refuses plain HTTP to anywhere but loopback.
func (g *Guard) Transport(holdsSecret bool) http.RoundTripper {
	if holdsSecret {
		return confidential{g}
	}
	return g.open
}

type confidential struct{ *Guard }

func (c confidential) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "https" {
		return c.open.RoundTrip(request)
	}
	return c.loopback.RoundTrip(request)
}

// transport speaks HTTP/1.1 on a new connection each time. net/http silently repeats a request that
// fails on a reused one, and were that turned off, a server closing an idle one would fail a call.
func (g *Guard) transport(trust *tls.Config, check func(netip.Addr) error) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return g.dial(ctx, address, check)
		},
		Protocols:              &protocols,
		DisableKeepAlives:      true,
		TLSClientConfig:        trust.Clone(),
		TLSHandshakeTimeout:    connectTimeout,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// dial checks each address just before connecting to it, so a name cannot resolve to one address
// for the check and to another for the call.
func (g *Guard) dial(ctx context.Context, address string, check func(netip.Addr) error) (net.Conn, error) {
	if host, err := parseHost(address); err == nil && g.connectTo[host] != "" {
		address = g.connectTo[host]
	}
	var tried atomic.Pointer[netip.AddrPort]
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err == nil {
			err = check(target.Addr())
		}
		if err == nil {
			tried.Store(&target)
		}
		return err
	}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	// The dialer reports only its first address, and localhost's may be the refused ::1.
	if _, refused := errors.AsType[RefusedError](err); refused && tried.Load() != nil {
		return nil, fmt.Errorf("%s did not accept the connection", tried.Load())
	}
	return conn, err
}
