package config

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Egress says where calls on behalf of workflows may go.
type Egress struct {
	// AllowPrivate lists the addresses that may be dialled although they are not public.
	AllowPrivate []Subnet `yaml:"allow_private"`
	// ConnectTo maps a HOST:PORT to the one that is dialled in its place.
	ConnectTo map[string]string `yaml:"connect_to"`
	// CAFile holds certificates in PEM that are trusted beside the system's.
	CAFile string `yaml:"ca_file"`

	caFileAt yamldoc.Position
}

// Subnet is a range of addresses, written in CIDR or as one address.
type Subnet struct {
	netip.Prefix
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Subnet) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if address, notOne := netip.ParseAddr(string(text)); notOne == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	switch {
	case err != nil:
		return fmt.Errorf("expected an address or a range like 127.0.0.1 or 10.0.0.0/8, found %.80q", text)
	case prefix.Addr().Is4In6():
		return fmt.Errorf("%q is dialled as IPv4; write it like %s", text, prefix.Addr().Unmap())
	case prefix != prefix.Masked():
		return fmt.Errorf("%q is ambiguous; write %s for the one address, or %s for the range", text, prefix.Addr(), prefix.Masked())
	}
	s.Prefix = prefix
	return nil
}

// CheckYAML checks both sides of each connect_to.
func (e *Egress) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	e.caFileAt = node.At("ca_file").Position
	for _, entry := range node.Entries("connect_to") {
		for _, side := range []*yamldoc.Node{entry.Key, entry.Value} {
			if side.Kind != yamldoc.List && side.Kind != yamldoc.Map && !isHostAndPort(side.Text) {
				problems.Add(side, "expected HOST:PORT, like api.example.com:443, found %s", side)
			}
		}
	}
}

func isHostAndPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	number, badPort := strconv.ParseUint(port, 10, 16)
	return err == nil && badPort == nil && number > 0 && host != "" && !strings.ContainsAny(host, "/*@ ")
}

// EgressRoots returns the certificates that egress trusts, or nil for the system's alone. Load does
// not read them, because only the machine that makes the calls needs the file.
func (c *Config) EgressRoots() (*x509.CertPool, error) {
	if c.Egress.CAFile == "" {
		return nil, nil
	}
	where := fmt.Sprintf("egress.ca_file, at %d:%d of the config file", c.Egress.caFileAt.Line, c.Egress.caFileAt.Column)
	data, err := os.ReadFile(c.Path(c.Egress.CAFile))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if text, err := plaintext.Decode(data); err != nil || !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s: %s holds no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----", where, c.Egress.CAFile)
	}
	return roots, nil
}
