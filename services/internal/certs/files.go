package certs

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
)

// Files is the operator's certificate, as its files now hold it. It is safe for concurrent use.
type Files struct {
	certFile, keyFile string
	log               *slog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte
	certificate     *tls.Certificate
	// complaint is the latest that was logged, so that each is logged once.
	complaint string
}

// Load checks the files that a config names under tls. It returns nil when that names none.
func Load(from *config.Config, log *slog.Logger) (*Files, error) {
	if from.TLS.CertFile == "" {
		return nil, nil
	}
	f := &Files{certFile: from.Path(from.TLS.CertFile), keyFile: from.Path(from.TLS.KeyFile), log: log}
	if err := f.refresh(); err != nil {
		return nil, err
	}
	return f, nil
}

// End is when the certificate expires.
func (f *Files) End() time.Time {
	return f.current().Leaf.NotAfter
}

// current reads the files for each handshake. That costs less than the handshake does, and sees a
// renewal however it is made: in place, by a rename, or by a link that is moved.
func (f *Files) current() *tls.Certificate {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.certificate
	switch err := f.refresh(); {
	case err == nil:
		f.complaint = ""
	case err.Error() != f.complaint:
		f.complaint = err.Error()
		f.log.Warn("the TLS files cannot be used, so the last good certificate stays", "error", err)
	}
	if f.certificate != before {
		f.log.Info("took up a new TLS certificate", "expires", f.certificate.Leaf.NotAfter)
	}
	return f.certificate
}

func (f *Files) refresh() error {
	certPEM, err := os.ReadFile(f.certFile)
	if err != nil {
		return fmt.Errorf("tls.cert_file: %w; name a certificate in PEM, by a path from the config file's folder", err)
	}
	keyPEM, err := os.ReadFile(f.keyFile)
	if err != nil {
		return fmt.Errorf("tls.key_file: %w; name the certificate's key in PEM, by a path from the config file's folder", err)
	}
	certificate := f.certificate
	if certificate == nil || !bytes.Equal(certPEM, f.certPEM) || !bytes.Equal(keyPEM, f.keyPEM) {
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if err != nil {
			return fmt.Errorf("%s and %s are not a certificate and its key (%w); tls.cert_file takes the chain in PEM, with the server's own first, "+
				"and tls.key_file its key, with no passphrase", f.certFile, f.keyFile, err)
		}
		certificate = &pair
	}
	switch now, leaf := time.Now(), certificate.Leaf; {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("tls.cert_file: the certificate in %s expired at %s; renew it", f.certFile, leaf.NotAfter.Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("tls.cert_file: the certificate in %s is not valid until %s; check this machine's clock", f.certFile, leaf.NotBefore.Format(time.RFC3339))
	}
	f.certPEM, f.keyPEM, f.certificate = certPEM, keyPEM, certificate
	return nil
}
