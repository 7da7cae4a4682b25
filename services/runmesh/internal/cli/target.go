package cli

import (
	"net"
	"os"
	"strings"

	"google.golang.org/grpc"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// target is how to reach a mesh.
type target struct {
	address, token string
	// local is set for the mesh of a data folder, which says how to know it.
	local mesh.Endpoints
}

func targetOf(running mesh.Endpoints) target {
	return target{running.Address(), running.Token, running}
}

// targetAt takes RUNMESH_TOKEN, or else the data folder's token if address is that folder's mesh.
func targetAt(address string, p *place) (target, error) {
	address = strings.TrimPrefix(strings.TrimSuffix(address, "/"), "http://")
	hostAndPort := strings.TrimPrefix(address, "https://")
	if _, _, err := net.SplitHostPort(hostAndPort); err != nil || strings.Contains(hostAndPort, "/") {
		return target{}, usagef("RUNMESH_ADDR is %q; write the server's gRPC address as HOST:PORT, like %s, or as https://HOST:PORT for TLS", address, mesh.DefaultGRPC)
	}
	if token := strings.TrimSpace(os.Getenv("RUNMESH_TOKEN")); token != "" {
		return target{address: address, token: token}, nil
	}
	if dataDir, err := p.dataDir(); err == nil {
		if running, found := mesh.Find(dataDir); found && running.Address() == address {
			return targetOf(running), nil
		}
	}
	return target{}, exitf(exitNoAccess, "RUNMESH_ADDR is set and RUNMESH_TOKEN is not; set it to the token of the server at %s", address)
}

func (t target) dial() (*client.Client, error) {
	// A proxy from the environment is for the internet, and without TLS it would see the token.
	options, address := []grpc.DialOption{grpc.WithNoProxy()}, t.address
	if secure, err := t.local.TLS(); err != nil {
		return nil, err
	} else if secure != nil {
		options, address = append(options, grpc.WithTransportCredentials(rpc.Transport(secure))), t.local.GRPC
	}
	connection, err := client.Dial(address, t.token, options...)
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	return connection, nil
}
