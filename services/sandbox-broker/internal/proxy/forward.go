package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// silence takes net/http's complaints, which quote what clients and hosts have sent.
var silence = log.New(io.Discard, "", 0)

// routed is a connection that speaks HTTP, with what is known of where it leads.
type routed struct {
	net.Conn
	client *client
	// port is the one that the client asked for, or 0 if it came to the proxy's own.
	port uint16
	// bound, when set, is the only host that its requests may name.
	bound  *egress.Host
	secure bool
}

type routeKey struct{}

func withRoute(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, routeKey{}, conn)
}

func (p *Proxy) serveHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.Context().Value(routeKey{}).(*routed)
	if r.Method == http.MethodConnect && route.port == 0 {
		p.connect(w, r, route.client)
		return
	}
	scheme, port := "http", uint16(80)
	if route.secure || route.port == 0 && r.URL.Scheme == "https" {
		scheme, port = "https", 443
	}
	if route.port != 0 {
		port = route.port
	}
	host, err := egress.ParseHost(r.Host, port)
	switch {
	case err != nil:
		http.Error(w, "runmesh: "+err.Error(), http.StatusBadRequest)
	case route.bound != nil && host != *route.bound:
		p.fail(w, host, egress.Refuse("the Host header differs from %s, which the connection is for", route.bound))
	case r.Method == http.MethodConnect:
		p.fail(w, host, egress.Refuse("CONNECT goes only to $HTTPS_PROXY"))
	default:
		if err := p.forward(w, r, scheme, host); err != nil {
			p.fail(w, host, err)
		}
	}
}

// forward sends a request on with its host's headers. After an error, nothing has been answered.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, scheme string, host egress.Host) error {
	rule, err := p.policy.Match(host)
	if err != nil {
		return err
	}
	added, secrets, err := p.Secrets.ExpandBasic(r.Context(), p.id.Tenant, rule.Headers)
	if errors.As(err, new(secret.StorageError)) {
		return err
	} else if err == nil {
		err = secrets.CheckHost(host)
	}
	if err != nil {
		return egress.Refuse("%v", err)
	}
	// A dial outlives the request that began it, and so would not count among the sandbox's connections.
	defer func() {
		if r.Context().Err() != nil {
			p.transport.CloseIdleConnections()
		}
	}()
	var transport http.RoundTripper = p.transport
	if len(secrets) > 0 {
		if scheme != "https" {
			return egress.Refuse("%s gets a secret, which goes only over TLS; use an https URL", host)
		}
		transport = scrubbing{r.Context(), transport, secrets.Scrubber()}
	}
	// A host may answer while the request's body is still on its way.
	_ = http.NewResponseController(w).EnableFullDuplex()
	relay := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: silence,
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			out.URL.Scheme, out.URL.Host, out.URL.RawQuery, out.URL.User = scheme, host.String(), r.URL.RawQuery, nil
			maps.Copy(out.Header, added)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
	}
	if r.URL.Opaque != "" {
		return egress.Refuse("the request's target is neither a path nor a URL")
	}
	relay.ServeHTTP(w, r)
	return err
}

// fail tells a client why its request went nowhere.
func (p *Proxy) fail(w http.ResponseWriter, host egress.Host, err error) {
	status := http.StatusBadGateway
	if p.note(host, err) {
		status = http.StatusForbidden
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "runmesh: "+err.Error(), status)
}
