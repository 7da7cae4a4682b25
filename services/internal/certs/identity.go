package certs

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
)

// Identity is one service's certificate, with the root by which it knows the others.
type Identity struct {
	root        *x509.Certificate
	certificate tls.Certificate
}

// serverName is never looked up. A caller asks for it in the handshake, whatever address it dials.
func serverName(service string) string {
	return service + ".mesh.runmesh.invalid"
}

// Server is for a service's own port, which admits only the mesh's services.
func (i *Identity) Server() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{i.certificate},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: poolOf(i.root), SessionTicketsDisabled: true,
	}
}

// Client is for calls to another service's own port.
func (i *Identity) Client(service string) *tls.Config {
	config := Expect(i.root, service)
	config.Certificates = []tls.Certificate{i.certificate}
	return config
}

// Public is for a public port, and is nil when files is. The port shows the operator's certificate,
// except to a caller that uses Expect: on the server's own machine, that needs no name or CA which
// fits the operator's.
func (i *Identity) Public(files *Files) *tls.Config {
	if files == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if slices.Contains(i.certificate.Leaf.DNSNames, hello.ServerName) {
			return &i.certificate, nil
		}
		return files.current(), nil
	}}
}

// Expect is for a caller that accepts one service of the mesh with this root, and nobody else.
func Expect(root *x509.Certificate, service string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: poolOf(root), ServerName: serverName(service)}
}

func poolOf(root *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(root)
	return pool
}
