package driver

import (
	"context"
	"os"
)

// Nameserver is the address at which the commands of an Enclosed sandbox look names up.
var Nameserver = Endpoint{Address: [4]byte{127, 0, 0, 53}, Port: 53, UDP: true}

// Endpoint is a place on a sandbox's loopback. Port 0 stands for any that is free.
type Endpoint struct {
	Address [4]byte
	Port    uint16
	UDP     bool
}

// Enclosed is a Sandbox whose commands have no network but their own loopback, so that the sockets
// which the broker holds there are their only way out.
type Enclosed interface {
	// ListenAt is Listen for any endpoint. A UDP socket is for net.FilePacketConn.
	ListenAt(ctx context.Context, at Endpoint) (*os.File, error)
}

// Network is a policy for a provider to enforce. An empty one allows nothing.
type Network struct {
	Allow []HostRule
	// AllowSubnets and DenySubnets are ranges in CIDR.
	AllowSubnets, DenySubnets []string
}

// HostRule is a set of hosts that a sandbox may reach.
type HostRule struct {
	// Host is a name or an address with an optional port, "*." and a name, or "*" for every public host.
	Host string
	// Headers are added to requests outside the sandbox. They hold the values of secrets, so no error
	// or log may quote them.
	Headers map[string]string
}

// DeniesAll reports whether nothing is allowed.
func (n *Network) DeniesAll() bool {
	return n == nil || len(n.Allow)+len(n.AllowSubnets) == 0
}

// AllowsAll reports whether the policy is allow-all and nothing more.
func (n *Network) AllowsAll() bool {
	return n != nil && len(n.Allow) == 1 && n.Allow[0].Host == "*" && len(n.Allow[0].Headers)+len(n.AllowSubnets)+len(n.DenySubnets) == 0
}
