// Package proxy is a sandbox's only way out. It listens on the sandbox's loopback, as a proxy for
// programs that read the proxy variables and as a name server and every host for the rest, and
// holds each connection to the sandbox's policy.
package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

const (
	// mostConnections bounds a sandbox's connections. Further ones wait in the kernel's queue.
	mostConnections = 128
	mostHeaderBytes = 64 << 10
	// patience is how long a client may take to say where it is going, or stay between two requests.
	patience = 15 * time.Second
	// defaultHostPatience is how long a host may say nothing in a tunnel whose client has stopped writing.
	// Such a client cannot be told from one that has gone.
	defaultHostPatience = time.Minute
	// bundlePath is where a sandbox finds the certificates to trust.
	bundlePath = "/run/runmesh/ca.pem"
)

// everyHost is the address of all allowed names. It leaves the ports of 127.0.0.1 to the commands.
var everyHost = [4]byte{127, 0, 0, 80}

// trustVariables name a bundle of certificates. npm and pip have their own, because a config file
// in the host's /usr would otherwise win.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "PIP_CERT",
}

// Sandbox is what a proxy needs of one.
type Sandbox interface {
	driver.Enclosed
	WriteFile(ctx context.Context, path string, content io.Reader) error
}

// Opener opens the proxies of one broker.
type Opener struct {
	Guard   *egress.Guard
	Secrets *secret.Store
	Config  *config.Config

	// hostPatience, when set, takes the place of defaultHostPatience.
	hostPatience time.Duration
}

// Proxy serves one sandbox.
type Proxy struct {
	*Opener
	id        driver.ID
	policy    *egress.Policy
	transport *http.Transport
	authority *authority
	env       map[string]string
	refusals  refusals

	// life closes every socket when it ends.
	life context.Context
	end  context.CancelFunc
	// places has a value for each open connection.
	places chan struct{}
	// plain takes the connections that speak HTTP to the server.
	plain handover
}

// Open serves a sandbox until the proxy is closed. Under an empty policy that takes one socket, the
// name server's, which tells what the commands wanted.
func (o *Opener) Open(ctx context.Context, sandbox Sandbox, id driver.ID, policy *egress.Policy) (*Proxy, error) {
	p := &Proxy{Opener: o, id: id, policy: policy, env: map[string]string{}}
	p.life, p.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := p.start(ctx, sandbox); err != nil {
		p.Close()
		return nil, fmt.Errorf("opening the sandbox's network: %w", err)
	}
	return p, nil
}

func (p *Proxy) start(ctx context.Context, sandbox Sandbox) error {
	names, err := open(ctx, p.life, sandbox, driver.Nameserver, net.FilePacketConn)
	if err != nil {
		return err
	}
	go p.serveNames(names)
	if p.policy.Empty() {
		return nil
	}
	p.transport, p.places, p.plain = p.Guard.TransportFor(p.policy), make(chan struct{}, mostConnections), handover{p.life, make(chan net.Conn)}
	if err := p.installTrust(ctx, sandbox); err != nil {
		return err
	}
	for _, port := range p.policy.Ports() {
		listener, err := open(ctx, p.life, sandbox, driver.Endpoint{Address: everyHost, Port: port}, net.FileListener)
		if err != nil {
			return err
		}
		go p.accept(listener, func(c *client) { p.serveDirect(c, port) })
	}
	listener, err := open(ctx, p.life, sandbox, driver.Endpoint{Address: [4]byte{127, 0, 0, 1}}, net.FileListener)
	if err != nil {
		return err
	}
	go p.accept(listener, func(c *client) { p.plain.give(&routed{Conn: c, client: c}) })
	url := "http://" + listener.Addr().String()
	for name, value := range map[string]string{"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "localhost,127.0.0.1,::1"} {
		p.env[name], p.env[strings.ToLower(name)] = value, value
	}
	server := &http.Server{
		Handler: http.HandlerFunc(p.serveHTTP), BaseContext: func(net.Listener) context.Context { return p.life }, ConnContext: withRoute,
		MaxHeaderBytes: mostHeaderBytes, ReadHeaderTimeout: patience, IdleTimeout: patience, ErrorLog: silence,
	}
	go func() { _ = server.Serve(p.plain) }()
	return nil
}

// installTrust gives the sandbox the certificates that it needs beyond the system's, if any.
func (p *Proxy) installTrust(ctx context.Context, sandbox Sandbox) (err error) {
	if !p.policy.AddsHeaders() && p.Config.Egress.CAFile == "" {
		return nil
	}
	if p.authority, err = newAuthority(); err != nil {
		return err
	}
	for _, name := range trustVariables {
		p.env[name] = bundlePath
	}
	return sandbox.WriteFile(ctx, bundlePath, bytes.NewReader(p.authority.bundle(p.Config)))
}

// open returns a socket in the sandbox, which closes when life ends.
func open[S io.Closer](ctx, life context.Context, sandbox Sandbox, at driver.Endpoint, adopt func(*os.File) (S, error)) (socket S, err error) {
	file, err := sandbox.ListenAt(ctx, at)
	if err != nil {
		return socket, err
	}
	defer file.Close()
	if socket, err = adopt(file); err == nil {
		context.AfterFunc(life, func() { _ = socket.Close() })
	}
	return socket, err
}

// Env returns the variables that lead programs to the proxy and to its certificates.
func (p *Proxy) Env() map[string]string { return p.env }

// Close ends every connection.
func (p *Proxy) Close() { p.end() }
