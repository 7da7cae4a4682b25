package node

import (
	"context"
	"crypto/tls"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/runmesh/runmesh/services/internal/rpc"
)

const pipeBuffer = 128 << 10

// Pipes are listeners in memory, by service. They carry the same gRPC and TLS as ports do, with no system calls.
type Pipes map[string]*bufconn.Listener

// Listen adds a service's.
func (p Pipes) Listen(service string) net.Listener {
	p[service] = bufconn.Listen(pipeBuffer)
	return p[service]
}

// Dial connects to a service through its pipe, or at an address if it has none.
func (p Pipes) Dial(service, address string, secure *tls.Config) (*grpc.ClientConn, error) {
	pipe := p[service]
	if pipe == nil {
		return rpc.Dial(address, secure)
	}
	return rpc.Dial("passthrough:///"+service, secure, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }))
}
