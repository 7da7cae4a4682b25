package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Transport returns a connection's credentials. With no config it is plain text, as only a public
// port can be.
func Transport(secure *tls.Config) credentials.TransportCredentials {
	if secure == nil {
		return insecure.NewCredentials()
	}
	return explained{credentials.NewTLS(secure)}
}

// explained words a caller's failed handshake in terms of the mesh's set-up, since nobody has
// handled these certificates.
type explained struct {
	credentials.TransportCredentials
}

func (e explained) Clone() credentials.TransportCredentials {
	return explained{e.TransportCredentials.Clone()}
}

func (e explained) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := e.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		meant, _, _ := strings.Cut(wrong.Host, ".")
		err = fmt.Errorf("the %s answers at the address of the %s; check --%[2]s", wrong.Certificate.Subject.CommonName, meant)
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		err = errors.New("the service there is another mesh's; give every service the same RUNMESH_SECRET")
	}
	return conn, info, err
}
