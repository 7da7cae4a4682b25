package rpc

import (
	"context"
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

const (
	authorization = "authorization"
	// pingInterval is how soon a connection notices a peer that died without closing it.
	pingInterval = 10 * time.Second
)

// Dial connects to another service, and reconnects within a second of its return. Calls carry no
// token until their context gets one from WithToken or Forward.
func Dial(address string, secure *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient(address, append(options,
		grpc.WithTransportCredentials(Transport(secure)),
		grpc.WithNoProxy(),
		// Left to grow, a stream's window would let each client that stops reading hold 16 MiB here.
		grpc.WithStaticStreamWindowSize(64<<10),
		grpc.WithStaticConnWindowSize(16<<20),
		grpc.WithDisableServiceConfig(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(Unlimited)),
	)...)
}

// WithToken returns a context whose calls carry a bearer token.
func WithToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, authorization, "Bearer "+token)
}

// Forward returns a context whose calls carry the token of the call that is being served.
func Forward(ctx context.Context) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.MD{authorization: metadata.ValueFromIncomingContext(ctx, authorization)})
}
