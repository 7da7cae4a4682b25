package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
)

// ParseHost reads a name or an address in any spelling. It gets a port if it has none.
func ParseHost(text string, port uint16) (Host, error) {
	host, err := parseHost(text)
	if host.port == 0 {
		host.port = port
	}
	return host, err
}

// Name returns the name or the address, with no port.
func (h Host) Name() string { return h.name }

// Port returns 0 for a host that has none.
func (h Host) Port() uint16 { return h.port }

// Dial connects a sandbox to a host, if both its policy and the server's config allow that.
func (g *Guard) Dial(ctx context.Context, policy *Policy, host Host) (net.Conn, error) {
	rule, err := policy.Match(host)
	if err != nil {
		return nil, err
	}
	return g.dial(ctx, host.String(), func(address netip.Addr) error {
		return g.checkFor(policy, rule, host, address.WithZone("").Unmap())
	})
}

// TransportFor sends a sandbox's requests through Dial.
func (g *Guard) TransportFor(policy *Policy) *http.Transport {
	transport := g.open.Clone()
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		host, err := parseHost(address)
		if err != nil {
			return nil, err
		}
		return g.Dial(ctx, policy, host)
	}
	return transport
}

// checkFor judges the address that a host has led to.
func (g *Guard) checkFor(policy *Policy, rule Rule, host Host, address netip.Addr) error {
	switch {
	case within(policy.deny, address):
		return Refuse("%s is in sandbox.network.subnets.deny", address)
	case g.connectTo[host] != "":
		// The operator chose this very address and port.
	case isOwn(address):
		// The mesh's ports are here, and allow_private cannot tell them from others.
		return Refuse("%s is the server's own machine; to reach one port of it, give that a name in egress.connect_to in the server's config", address)
	case rule.anyHost && !isPublic(address) && !within(policy.allow, address):
		return Refuse("%s is not a public address; name its host in sandbox.network.allow", address)
	}
	return g.check(address)
}

// isOwn reports whether an address leads to this machine, or might.
func isOwn(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(other net.Addr) bool {
		subnet, ok := other.(*net.IPNet)
		return ok && subnet.IP.Equal(address.AsSlice())
	})
}
