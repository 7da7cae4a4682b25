package config

import "github.com/runmesh/runmesh/services/internal/yamldoc"

// TLS is the certificate of the public ports, which are plain text without one. Only a process that
// has such a port reads the files.
type TLS struct {
	// CertFile holds the chain in PEM, with the server's own certificate first.
	CertFile string `yaml:"cert_file"`
	// KeyFile holds that certificate's private key in PEM.
	KeyFile string `yaml:"key_file"`
}

// CheckYAML refuses half a pair, which would otherwise leave the ports in plain text.
func (t *TLS) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if t.CertFile == "" || t.KeyFile == "" {
		problems.Add(node, "tls needs both cert_file and key_file; for plain text, leave tls out")
	}
}
