package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/runmesh/runmesh/internal/cafile"
)

// transportTo returns gRPC's target for an address, and how to secure the connection.
func transportTo(address string) (string, credentials.TransportCredentials, error) {
	target, secure := strings.CutPrefix(strings.TrimSuffix(address, "/"), "https://")
	if !secure {
		return strings.TrimPrefix(target, "http://"), plainTransport{insecure.NewCredentials()}, nil
	}
	config, err := cafile.Config()
	return target, tlsTransport{credentials.NewTLS(config)}, err
}

// tlsTransport adds the fix to a failed handshake, whose error gRPC passes on only as text.
type tlsTransport struct {
	credentials.TransportCredentials
}

func (t tlsTransport) Clone() credentials.TransportCredentials {
	return tlsTransport{t.TransportCredentials.Clone()}
}

func (t tlsTransport) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := t.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		err = errors.New("the server has no TLS on this port; leave https:// out of the address, or set tls in its config")
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		err = fmt.Errorf("%w; set %s to the file of the CA that signed it", err, cafile.Variable)
	}
	return conn, info, err
}

// plainTransport explains the one sign that a server wants TLS: it hangs up without a word.
type plainTransport struct {
	credentials.TransportCredentials
}

func (t plainTransport) Clone() credentials.TransportCredentials { return t }

func (t plainTransport) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return t.TransportCredentials.ClientHandshake(ctx, authority, &plainConn{Conn: raw})
}

type plainConn struct {
	net.Conn
	answered atomic.Bool
}

func (c *plainConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if n > 0 {
		c.answered.Store(true)
	}
	return n, c.explain(err)
}

func (c *plainConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	return n, c.explain(err)
}

func (c *plainConn) explain(err error) error {
	if !c.answered.Load() && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)) {
		return errors.New("the server hung up without an answer; if it has TLS, write the address as https://HOST:PORT")
	}
	return err
}
