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
