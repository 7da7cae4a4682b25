package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"time"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/config"
)

// systemBundles are where distributions keep their roots.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// authority signs for the hosts that get headers. One sandbox trusts it, and its keys are never stored.
type authority struct {
	root         *x509.Certificate
	key, hostKey *ecdsa.PrivateKey
}

func newAuthority() (*authority, error) {
	var a authority
	var err error
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.hostKey} {
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	template := certificate("runmesh sandbox CA", x509.KeyUsageCertSign)
	template.IsCA, template.MaxPathLenZero = true, true
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.root, err = x509.ParseCertificate(der)
	return &a, err
}

func certificate(subject string, usage x509.KeyUsage) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: subject}, KeyUsage: usage, BasicConstraintsValid: true,
		NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(1, 0, 0),
	}
}

func (a *authority) issue(name string) (*tls.Certificate, error) {
	template := certificate("runmesh sandbox proxy", x509.KeyUsageDigitalSignature)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{name}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, a.hostKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.hostKey}, err
}

// bundle returns the authority's certificate with the operator's and the system's, because most
// programs take a bundle in place of the system's.
func (a *authority) bundle(server *config.Config) []byte {
	const kind = "CERTIFICATE"
	bundle := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: a.root.Raw})
	if server.Egress.CAFile != "" {
		// The broker checked this file at its start. Any key in it must stay outside.
		data, _ := os.ReadFile(server.Path(server.Egress.CAFile))
		text, _ := plaintext.Decode(data)
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == kind {
				bundle = append(bundle, pem.EncodeToMemory(block)...)
			}
		}
	}
	for _, path := range systemBundles {
		if roots, err := os.ReadFile(path); err == nil {
			return append(bundle, roots...)
		}
	}
	return bundle
}
