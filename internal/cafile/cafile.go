// Package cafile decides which servers' certificates a client of a mesh trusts.
package cafile

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Variable names a file of certificates in PEM that are trusted beside the system's.
const Variable = "RUNMESH_CA_FILE"

// Config returns what a client connects with.
func Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	path := os.Getenv(Variable)
	if path == "" {
		return config, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Variable, err)
	}
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	if !config.RootCAs.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s: %s holds no certificate in PEM; name the file of the CA that signed the server's", Variable, path)
	}
	return config, nil
}
