// Package sandboxbroker is the service that touches the world: it runs commands in sandboxes,
// calls HTTP tools and MCP servers, sends webhooks, and keeps users' files and secrets.
package sandboxbroker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/api"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/compare"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/desktop"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/direct"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/filetool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/orphan"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/permit"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
)

// Config is what the service runs with.
type Config struct {
	Node *node.Node
	// ModelGateway is that service's gRPC address.
	ModelGateway string
}

// Run serves until ctx ends. Sandboxes then stop, and their files stay for the next start.
func Run(ctx context.Context, config Config) error {
	gateway, err := config.Node.Reach(node.ModelGateway, config.ModelGateway)
	if err != nil {
		return err
	}
	defer gateway.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	b := &service{Node: config.Node}
	defer b.close()
	if err := b.open(ctx, gatewayv1.NewCompatServiceClient(gateway)); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}

	var reconciling sync.WaitGroup
	defer reconciling.Wait()
	defer stop()
	reconciler := &orphan.Reconciler{Runner: b.runner, Journal: b.journal, Direct: b.direct, Checkpoints: b.checkpoints, Foreign: b.foreign}
	reconciling.Go(func() { reconciler.Run(ctx, time.Duration(b.Config.Sandboxes.ReconcileEvery)) })

	caller := &httptool.Caller{Egress: b.guard, Secrets: b.secrets, Limit: b.Config.Limits.StepOutput, Log: b.Log}
	servers := &mcp.Client{Runner: b.runner, HTTP: caller, Files: b.files, Limit: b.Config.Limits.StepOutput}
	defer servers.Stop()
	ledger := effect.NewLedger[proto.Message]()
	defer ledger.Close()
	return b.Serve(ctx, func(server *grpc.Server) {
		b.registerPrivate(server, ledger, caller, servers)
		b.registerPublic(server)
	}, grpc.MaxRecvMsgSize(rpc.Unlimited))
}

// service is the parts that last as long as the broker.
type service struct {
	*node.Node
	guard       *egress.Guard
	files       *files.Store
	secrets     *secret.Store
	checkpoints *checkpoint.Store
	journal     *journal.Journal
	native      *native.Driver
	// foreign is set when the sandboxes' folder was made for another journal.
	foreign bool
	runner  *command.Runner
	direct  *direct.Sandboxes
}

func (b *service) open(ctx context.Context, gateway gatewayv1.CompatServiceClient) error {
	var failures [5]error
	b.guard, failures[0] = egress.New(b.Config)
	b.files, failures[1] = files.Open(ctx, b.JetStream, b.Config.Limits.File)
	b.secrets, failures[2] = secret.Open(ctx, b.JetStream, b.Keys)
	b.checkpoints, failures[3] = checkpoint.Open(ctx, b.JetStream)
	b.journal, failures[4] = journal.Open(ctx, b.JetStream)
	if err := cmp.Or(failures[:]...); err != nil {
		return err
	}
	drivers, err := b.openDrivers(ctx)
	if err != nil {
		return err
	}
	snapshots, err := snapshot.Open(ctx, b.JetStream, b.checkpoints, drivers)
	if err != nil {
		return err
	}
	b.runner = command.NewRunner(command.Parts{
		Node: b.Node, Drivers: drivers, Files: b.files, Snapshots: snapshots, Ports: modelport.NewOpener(b.Node, gateway),
		Proxies: &proxy.Opener{Guard: b.guard, Secrets: b.secrets, Config: b.Config}, PrepareDesktop: desktop.Prepare,
		Views: compare.Source{Store: b.checkpoints, Drivers: drivers},
	})
	b.direct, err = direct.Open(ctx, b.runner, b.checkpoints)
	return err
}

func (b *service) close() {
	if b.runner != nil {
		b.runner.Stop()
	}
	if b.native != nil {
		b.native.Close()
	}
}

func (b *service) registerPrivate(server *grpc.Server, ledger *api.Ledger, caller *httptool.Caller, servers *mcp.Client) {
	permits := &permit.Checker{Gate: b.Gate(), DefaultDriver: b.Config.Sandboxes.Default}
	attempts := api.Attempts{Ledger: ledger, Permits: permits}
	brokerv1.RegisterCommandServiceServer(server, &api.Commands{Attempts: attempts, Runner: b.runner, MCP: servers})
	brokerv1.RegisterHttpServiceServer(server, &api.HTTP{Attempts: attempts, Caller: caller})
	brokerv1.RegisterToolServiceServer(server, &api.Tools{
		Attempts: attempts, MCP: servers, Computer: &desktop.Tool{Runner: b.runner, Files: b.files},
		Files: &filetool.Tools{Runner: b.runner, Files: b.files, Limit: b.Config.Limits.StepOutput},
	})
	brokerv1.RegisterVisitServiceServer(server, &filetool.Visits{Runner: b.runner, Permits: permits})
	brokerv1.RegisterCustodyServiceServer(server, &api.Custody{
		Secrets: b.secrets, Files: b.files, Checkpoints: b.checkpoints, Snapshots: b.runner.Snapshots, Drivers: b.runner.Drivers,
	})
	brokerv1.RegisterDeliveryServiceServer(server, &api.Deliveries{Caller: caller, Keys: b.Keys, Timeout: time.Duration(b.Config.Webhooks.Timeout)})
	effectv1.RegisterEffectServiceServer(server, ledger)
}

func (b *service) registerPublic(server *grpc.Server) {
	secretv1.RegisterSecretServiceServer(server, &api.Secrets{Store: b.secrets})
	filev1.RegisterFileServiceServer(server, &api.Files{Store: b.files, Room: b.Room})
	sandboxv1.RegisterSnapshotServiceServer(server, &api.Snapshots{Catalog: b.runner.Snapshots})
	sandboxv1.RegisterSandboxServiceServer(server, &api.Sandboxes{Direct: b.direct, Runner: b.runner})
	sandboxv1.RegisterProcessServiceServer(server, &api.Processes{Direct: b.direct, Limit: b.Config.Limits.StepOutput})
	sandboxv1.RegisterSandboxFileServiceServer(server, &api.SandboxFiles{Direct: b.direct, Limit: b.Config.Limits.File})
	sandboxv1.RegisterDesktopServiceServer(server, &api.Desktops{Direct: b.direct})
}
