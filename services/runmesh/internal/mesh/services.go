// Package mesh assembles the services: all of them with an embedded NATS server, or one alone.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	apigateway "github.com/runmesh/runmesh/services/api-gateway"
	eventfanout "github.com/runmesh/runmesh/services/event-fanout"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/node"
	modelgateway "github.com/runmesh/runmesh/services/model-gateway"
	sandboxbroker "github.com/runmesh/runmesh/services/sandbox-broker"
	"github.com/runmesh/runmesh/services/scheduler"
)

// The services' names.
const (
	Scheduler     = node.Scheduler
	SandboxBroker = node.SandboxBroker
	ModelGateway  = node.ModelGateway
	EventFanout   = node.EventFanout
	APIGateway    = node.APIGateway
)

// Services has every service, in the order in which a mesh stops them: the scheduler commits what
// the broker and the gateway finish, and watchers get those commits.
var Services = []string{Scheduler, SandboxBroker, ModelGateway, EventFanout, APIGateway}

// The public addresses.
const (
	DefaultHTTP = "127.0.0.1:7770"
	DefaultGRPC = "127.0.0.1:7771"
	DefaultNATS = "127.0.0.1:7772"
)

// defaultAddresses are where services that run alone listen, and look for each other.
var defaultAddresses = map[string]string{
	APIGateway:    DefaultGRPC,
	Scheduler:     "127.0.0.1:7773",
	SandboxBroker: "127.0.0.1:7774",
	ModelGateway:  "127.0.0.1:7775",
	EventFanout:   "127.0.0.1:7776",
}

const stopping = "stopping once the calls in flight have finished"

// wiring is what services need beyond their node.
type wiring struct {
	// peers has the gRPC addresses of each service's replicas.
	peers     map[string]string
	http      net.Listener
	authority *certs.Authority
	// public is the certificate of the public ports, or nil.
	public *certs.Files
	// alone is set for a service that has a process to itself, and so may have other replicas.
	alone bool
	// embedded and resume are those of Dev.
	embedded bool
	resume   string
}

// run runs one service, in a folder of its own below the node's.
func (w wiring) run(ctx context.Context, name string, n node.Node) error {
	dir, err := claimDataDir(filepath.Join(n.DataDir, name))
	if err != nil {
		return err
	}
	defer dir.release()
	n.Log, n.DataDir, n.Identity = n.Log.With("service", name), dir.path, w.authority.Issue(name)
	if w.alone {
		if n.Replica, err = dir.replicaID(); err != nil {
			return err
		}
		n.Log = n.Log.With("replica", n.Replica)
		n.Log.InfoContext(ctx, "serving")
	}
	switch name {
	case Scheduler:
		return scheduler.Run(ctx, scheduler.Config{
			Node: &n, ModelGateway: w.peers[ModelGateway], SandboxBroker: w.peers[SandboxBroker], Selective: w.embedded, Resume: w.resume,
		})
	case SandboxBroker:
		return sandboxbroker.Run(ctx, sandboxbroker.Config{Node: &n, ModelGateway: w.peers[ModelGateway]})
	case ModelGateway:
		return modelgateway.Run(ctx, modelgateway.Config{Node: &n, Getenv: os.Getenv})
	case EventFanout:
		return eventfanout.Run(ctx, eventfanout.Config{Node: &n, SandboxBroker: w.peers[SandboxBroker]})
	default:
		n.JetStream = nil
		return apigateway.Run(ctx, apigateway.Config{
			Node: &n, HTTP: w.http, TLS: n.Identity.Public(w.public), Scheduler: w.peers[Scheduler], SandboxBroker: w.peers[SandboxBroker],
			ModelGateway: w.peers[ModelGateway], EventFanout: w.peers[EventFanout],
		})
	}
}

// listen opens the address that a flag sets.
func listen(ctx context.Context, address, flag string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	return listener, explainListen(err, address, flag)
}

func explainListen(err error, address, flag string) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("the address %s is in use; stop what is listening there, or choose another with --%s", address, flag)
	}
	if _, ok := errors.AsType[net.Error](err); ok && !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("--%s %s: %w", flag, address, err)
	}
	return err
}
