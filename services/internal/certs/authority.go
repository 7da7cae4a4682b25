// Package certs has a mesh's certificates: those that derive from its secret, by which its services
// know each other, and the operator's, which the public ports show.
package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"time"

	"github.com/runmesh/runmesh/services/internal/signer"
)

// Authority signs the certificates of one mesh. Every process derives the same one.
type Authority struct {
	// Root is public.
	Root *x509.Certificate

	secret []byte
	key    ed25519.PrivateKey
}

// NewAuthority takes the mesh's secret.
func NewAuthority(secret string) *Authority {
	a := &Authority{secret: []byte(secret)}
	a.key = signer.Derive(a.secret, "tls authority").Private()
	root := template("runmesh mesh authority")
	root.IsCA, root.MaxPathLenZero, root.KeyUsage = true, true, x509.KeyUsageCertSign
	a.Root = a.sign(root, root, a.key)
	return a
}

// Issue returns the identity of a service. One that stands in for others has their names too.
func (a *Authority) Issue(name string, others ...string) *Identity {
	key := signer.Derive(a.secret, "tls service", name).Private()
	leaf := template(name)
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, each := range append([]string{name}, others...) {
		leaf.DNSNames = append(leaf.DNSNames, serverName(each))
	}
	leaf = a.sign(leaf, a.Root, key)
	return &Identity{a.Root, tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}}
}

// template never expires: whoever has the secret can sign anew, so an end would protect nothing,
// and would make the mesh depend on its clocks.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: new(big.Int).SetBytes([]byte(name[:min(len(name), 19)])), Subject: pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}

func (a *Authority) sign(subject, issuer *x509.Certificate, key ed25519.PrivateKey) *x509.Certificate {
	encoded, err := x509.CreateCertificate(rand.Reader, subject, issuer, key.Public(), a.key)
	if err == nil {
		subject, err = x509.ParseCertificate(encoded)
	}
	if err != nil {
		panic(err) // The templates and the names are fixed in the code.
	}
	return subject
}
