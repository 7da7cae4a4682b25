package hosted

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Policy is a driver.Network in the terms of a firewall that filters by name and by range.
type Policy struct {
	// Open means that every public host is allowed.
	Open bool
	// Names are the allowed names and wildcards, with the headers of each.
	Names map[string]map[string]string
	// Allow has the hosts that are addresses too.
	Allow, Deny []netip.Prefix
}

// NewPolicy refuses what neither vendor's firewall can enforce.
func NewPolicy(vendor string, network *driver.Network) (Policy, error) {
	p := Policy{Names: map[string]map[string]string{}}
	if network.DeniesAll() {
		return p, nil
	}
	var err error
	if p.Allow, err = ranges(network.AllowSubnets); err != nil {
		return p, err
	}
	if p.Deny, err = ranges(network.DenySubnets); err != nil {
		return p, err
	}
	for _, rule := range network.Allow {
		address, err := netip.ParseAddr(strings.Trim(rule.Host, "[]"))
		switch _, _, noPort := net.SplitHostPort(rule.Host); {
		case noPort == nil:
			return p, Unsupported(vendor, "the port in sandbox.network.allow %q; leave it out to allow the host", rule.Host)
		case len(rule.Headers) > 0 && (err == nil || rule.Host == "*"):
			return p, Unsupported(vendor, "headers for sandbox.network.allow %q; give them to a name", rule.Host)
		case err == nil:
			p.Allow = append(p.Allow, netip.PrefixFrom(address, address.BitLen()))
		case rule.Host == "*":
			p.Open = true
		default:
			p.Names[strings.ToLower(rule.Host)] = rule.Headers
		}
	}
	return p, p.checkWildcards(vendor)
}

// checkWildcards refuses what could send a wildcard's secret to a host whose own rule keeps it away.
func (p Policy) checkWildcards(vendor string) error {
	names := slices.Sorted(maps.Keys(p.Names))
	for _, wide := range names {
		suffix, wildcard := strings.CutPrefix(wide, "*")
		for _, name := range names {
			if wildcard && len(p.Names[wide]) > 0 && name != wide && strings.HasSuffix(name, suffix) {
				return Unsupported(vendor, "that the headers of sandbox.network.allow %q stay away from %q; list the hosts that get them", wide, name)
			}
		}
	}
	return nil
}

// Secrets returns the values of the headers.
func (p Policy) Secrets() []string {
	var values []string
	for _, headers := range p.Names {
		values = slices.AppendSeq(values, maps.Values(headers))
	}
	return values
}

func ranges(subnets []string) ([]netip.Prefix, error) {
	var parsed []netip.Prefix
	for _, subnet := range subnets {
		prefix, err := netip.ParsePrefix(subnet)
		if err != nil {
			return nil, driver.UnsupportedError(fmt.Sprintf("%.80q in sandbox.network.subnets is not a range; write it like 192.0.2.0/24", subnet))
		}
		parsed = append(parsed, prefix.Masked())
	}
	return parsed, nil
}

// Unsupported names what a vendor cannot enforce, and what to do.
func Unsupported(vendor, format string, args ...any) error {
	return driver.UnsupportedError("the " + vendor + " driver cannot enforce " + fmt.Sprintf(format, args...) + ", or use another provider")
}
