package egress

import (
	"fmt"
	"net/netip"
)

// RefusedError is a destination that the rules keep a call from. Nothing was sent there.
type RefusedError struct{ error }

// globalUnicast is all of IPv6 that is handed out for the internet. Loopback, link-local, unique
// local, multicast, IPv4-mapped and NAT64 addresses lie outside it.
var globalUnicast = netip.MustParsePrefix("2000::/3")

// special is what does not lead to the internet, of IPv4 and of globalUnicast.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),        // unspecified, which reaches this host
	netip.MustParsePrefix("10.0.0.0/8"),       // private
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
	netip.MustParsePrefix("127.0.0.0/8"),      // loopback
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
	netip.MustParsePrefix("169.254.0.0/16"),   // link-local, with clouds' metadata services
	netip.MustParsePrefix("172.16.0.0/12"),    // private
	netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
	netip.MustParsePrefix("192.0.2.0/24"),     // documentation
	netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
	netip.MustParsePrefix("192.168.0.0/16"),   // private
	netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
	netip.MustParsePrefix("198.51.100.0/24"),  // documentation
	netip.MustParsePrefix("203.0.113.0/24"),   // documentation
	netip.MustParsePrefix("224.0.0.0/3"),      // multicast, reserved and broadcast
	netip.MustParsePrefix("2001::/23"),        // protocol assignments, with Teredo
	netip.MustParsePrefix("2001:db8::/32"),    // documentation
	netip.MustParsePrefix("2002::/16"),        // 6to4, which wraps any IPv4 address
	netip.MustParsePrefix("3fff::/20"),        // documentation
}

func isPublic(address netip.Addr) bool {
	for _, prefix := range special {
		if prefix.Contains(address) {
			return false
		}
	}
	return address.Is4() || globalUnicast.Contains(address)
}

// check refuses an address that is neither public nor listed.
func (g *Guard) check(address netip.Addr) error {
	// No prefix contains an address that has a zone.
	address = address.WithZone("")
	for _, subnet := range g.allowed {
		if subnet.Contains(address) {
			return nil
		}
	}
	if isPublic(address) {
		return nil
	}
	return RefusedError{fmt.Errorf("%s is not a public address; to allow it, add it to egress.allow_private in the server's config", address)}
}

// CheckLiteral tells, without connecting, of a host that is an address which would be refused. A name
// passes, since only a dial decides what it stands for.
func (g *Guard) CheckLiteral(host Host) error {
	if !host.isAddress || g.connectTo[host] != "" {
		return nil
	}
	return g.check(netip.MustParseAddr(host.name))
}

// checkLoopback refuses all that check does, and every address that is off this machine.
func (g *Guard) checkLoopback(address netip.Addr) error {
	if !address.IsLoopback() {
		return RefusedError{fmt.Errorf("a secret goes only over TLS or to loopback, and %s is not loopback; use an https URL", address)}
	}
	return g.check(address)
}
