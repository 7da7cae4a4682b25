package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// lastWithInitialize is the newest protocol version that does not start with server/discover.
	lastWithInitialize = "2025-11-25"
	// discoverTime is how long a server that is up may leave server/discover unanswered.
	discoverTime = time.Second
)

// open agrees on the newest protocol version that both sides know. Some older stdio servers exit
// at a method that they do not know, so one that exits is started again and greeted the old way.
func (s *session) open(dial dialer) error {
	err := s.greet(dial, "")
	if errors.As(err, new(exitError)) && s.life.Err() == nil {
		s.stderr.Reset()
		return s.greet(dial, lastWithInitialize)
	}
	return err
}

func (s *session) greet(dial dialer, version string) (err error) {
	if s.wire, err = dial(s.life, s); err != nil {
		return err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "runmesh", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	client.AddSendingMiddleware(keepExact, s.wire.noteVersion)
	client.AddReceivingMiddleware(refuseRequests)
	if s.wire.ordered {
		client.AddSendingMiddleware(s.wire.hurryDiscovery)
	}
	ctx, x := begin(s.life)
	defer s.wire.finish(x)
	if s.client, err = client.Connect(ctx, s.wire, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		err = s.wire.explain(ctx, x.state(), err)
		s.wire.hangUp()
	}
	return err
}

// noteVersion learns the version from the first message after it is agreed.
func (w *wire) noteVersion(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if agreed := request.GetSession().(*sdk.ClientSession).InitializeResult(); agreed != nil {
			w.version.Store(&agreed.ProtocolVersion)
		}
		return next(ctx, method, request)
	}
}

// hurryDiscovery gives up on server/discover if an older server ignores it. A ping tells that from a
// server that is still starting.
func (w *wire) hurryDiscovery(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if method == "server/discover" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer time.AfterFunc(discoverTime, func() {
				if w.ping(ctx) {
					time.AfterFunc(discoverTime, cancel)
				}
			}).Stop()
		}
		return next(ctx, method, request)
	}
}

// refuseRequests answers a server that asks for sampling, elicitation or roots, none of which was offered.
func refuseRequests(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if method == "ping" {
			return next(ctx, method, request)
		}
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the server asked for %.80s, which runmesh does not offer", method)}
	}
}
