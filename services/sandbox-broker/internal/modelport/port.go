// Package modelport lets a command call the compatible model endpoints as its run, through a port
// inside its sandbox that lasts as long as the command.
package modelport

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const (
	// mostCalls bounds a command's connections, each of which carries one call. Further ones wait
	// in the kernel's queue.
	mostCalls = 64
	// mostHeaderBytes is many times what an SDK sends.
	mostHeaderBytes = 16 << 10
	// patience is how long a client may take over its headers, its body or a piece of the reply.
	// It is short, because the client is on this machine and others may be waiting for its room.
	patience = 15 * time.Second
)

// Opener opens the ports of one broker.
type Opener struct {
	relay *modelhttp.Relay
	room  *room
	log   *slog.Logger
}

// NewOpener takes the way to the model-gateway.
func NewOpener(n *node.Node, gateway gatewayv1.CompatServiceClient) *Opener {
	limit := n.Config.Limits.ModelRequest
	return &Opener{
		relay: &modelhttp.Relay{Client: gateway, ServiceToken: n.Keys.ServiceToken(), Limit: limit, Patience: patience},
		room:  newRoom(int64(limit)), log: n.Log,
	}
}

// Port serves one command.
type Port struct {
	relay  *modelhttp.Relay
	caller *gatewayv1.Caller
	meter  *Meter
	share  share

	url, token string
	server     *http.Server
	cancel     context.CancelFunc
	// serving counts the loop that accepts, and the connections.
	serving sync.WaitGroup
}

// Open serves a caller in a sandbox until the port is closed, and adds what its calls consume to meter.
func (o *Opener) Open(ctx context.Context, sandbox driver.Sandbox, caller *gatewayv1.Caller, meter *Meter) (*Port, error) {
	listener, err := Listen(ctx, sandbox)
	if err != nil {
		return nil, fmt.Errorf("opening the model endpoints in the sandbox: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &Port{
		relay: o.relay, caller: caller, meter: meter, share: o.room.newShare(),
		url: "http://" + listener.Addr().String(), token: rand.Text(), cancel: cancel,
	}
	p.server = &http.Server{
		Handler: p.routes(), BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: p.count,
		MaxHeaderBytes: mostHeaderBytes, ReadTimeout: patience, ErrorLog: slog.NewLogLogger(o.log.Handler(), slog.LevelWarn),
	}
	// A client's pool of idle connections would keep out the calls that wait.
	p.server.SetKeepAlivesEnabled(false)
	p.serving.Go(func() { _ = p.server.Serve(netutil.LimitListener(listener, mostCalls)) })
	return p, nil
}

// Listen opens a socket on the loopback of a sandbox's commands.
func Listen(ctx context.Context, sandbox driver.Sandbox) (net.Listener, error) {
	socket, err := sandbox.Listen(ctx)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return net.FileListener(socket)
}

// Env returns the variables from which the vendors' SDKs take their address and key, and a pair that
// still leads here when a workflow has set those for ends of its own.
func (p *Port) Env() map[string]string {
	return map[string]string{
		"RUNMESH_MODELS_URL": p.url, "RUNMESH_MODELS_KEY": p.token,
		"OPENAI_BASE_URL": p.url + "/v1", "OPENAI_API_KEY": p.token,
		"ANTHROPIC_BASE_URL": p.url, "ANTHROPIC_API_KEY": p.token,
	}
}

// Close cancels the calls in flight, and returns once the meter has its total.
func (p *Port) Close() {
	_ = p.server.Close()
	p.cancel()
	p.serving.Wait()
}

func (p *Port) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.serving.Add(1)
	case http.StateClosed:
		p.serving.Done()
	}
}

func (p *Port) routes() http.Handler {
	mux := http.NewServeMux()
	for _, route := range modelhttp.Routes() {
		mux.HandleFunc(route, p.call)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		modelhttp.WriteError(w, r, http.StatusNotFound,
			fmt.Sprintf("a sandbox has no route %.100q; it has %q", r.Method+" "+r.URL.Path, modelhttp.Routes()))
	})
	return mux
}

func (p *Port) call(w http.ResponseWriter, r *http.Request) {
	if !auth.Equal(modelhttp.Token(r), p.token) {
		modelhttp.WriteError(w, r, http.StatusUnauthorized,
			"the key is not this command's; send $OPENAI_API_KEY or $ANTHROPIC_API_KEY, which are new for each command")
		return
	}
	// Only the client's own delays count against it, and the relay sets the next deadline.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	body, err := p.share.admit(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer body.leave()
	r = r.WithContext(r.Context())
	r.Body = body
	switch {
	case r.Method != http.MethodPost || r.URL.Path == modelhttp.CountTokensPath:
		p.relay.Serve(w, r, p.caller)
	case p.meter.begin():
		p.meter.add(p.relay.Serve(watched{w, p.meter}, r, p.caller))
	default:
		// A client that is still sending would see a broken connection, and try again.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, io.LimitReader(body, int64(p.relay.Limit)))
		modelhttp.WriteError(w, r, http.StatusBadRequest, "the agent has made all the model calls that its max_turns allows")
	}
}
