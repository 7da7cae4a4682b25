// Package sandboxbroker is the service that touches the world: it runs commands in sandboxes,
// calls HTTP tools and MCP servers, and keeps users' files and secrets.
package sandboxbroker

import (
	"cmp"
	"context"
	"path/filepath"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/api"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/local"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/filetool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// Config is what the service runs with.
type Config struct {
	Node *node.Node
	// ModelGateway is that service's gRPC address.
	ModelGateway string
}

// Run serves until ctx ends. Sandboxes then stop, and their files stay for the next start.
func Run(ctx context.Context, config Config) error {
	n := config.Node
	drivers, err := openDrivers(ctx, n)
	if err != nil {
		return err
	}
	guard, err := egress.New(n.Config)
	if err != nil {
		return err
	}
	store, filesErr := files.Open(ctx, n.JetStream, n.Config.Limits.File)
	secrets, secretsErr := secret.Open(ctx, n.JetStream, n.Keys)
	if ctx.Err() != nil {
		return nil
	} else if err := cmp.Or(filesErr, secretsErr); err != nil {
		return err
	}
	gateway, err := rpc.Dial(config.ModelGateway)
	if err != nil {
		return err
	}
	defer gateway.Close()
	proxies := &proxy.Opener{Guard: guard, Secrets: secrets, Config: n.Config}
	runner := command.NewRunner(n, drivers, store, modelport.NewOpener(n, gatewayv1.NewCompatServiceClient(gateway)), proxies)
	defer runner.Stop()
	caller := &httptool.Caller{Egress: guard, Secrets: secrets, Limit: n.Config.Limits.StepOutput, Log: n.Log}
	servers := &mcp.Client{Runner: runner, HTTP: caller, Files: store, Limit: n.Config.Limits.StepOutput}
	defer servers.Stop()
	ledger := effect.NewLedger[proto.Message]()
	defer ledger.Close()

	return n.Serve(ctx, func(server *grpc.Server) {
		brokerv1.RegisterCommandServiceServer(server, &api.Commands{Ledger: ledger, Runner: runner, MCP: servers})
		brokerv1.RegisterHttpServiceServer(server, &api.HTTP{Ledger: ledger, Caller: caller})
		brokerv1.RegisterToolServiceServer(server, &api.Tools{Ledger: ledger, Files: &filetool.Tools{Runner: runner, Files: store, Limit: n.Config.Limits.StepOutput}, MCP: servers})
		brokerv1.RegisterVisitServiceServer(server, &filetool.Visits{Runner: runner})
		brokerv1.RegisterCustodyServiceServer(server, &api.Custody{Secrets: secrets, Files: store})
		secretv1.RegisterSecretServiceServer(server, &api.Secrets{Store: secrets})
		effectv1.RegisterEffectServiceServer(server, ledger)
		filev1.RegisterFileServiceServer(server, &api.Files{Store: store, Room: n.Room})
	}, grpc.MaxRecvMsgSize(rpc.Unlimited))
}

// openDrivers includes one that is turned off, whose old sandboxes must still be deleted.
func openDrivers(ctx context.Context, n *node.Node) (map[string]driver.Driver, error) {
	dir, err := filepath.Abs(filepath.Join(n.DataDir, "sandboxes"))
	if err != nil {
		return nil, err
	}
	isolated := native.New(filepath.Join(dir, config.NativeDriver), n.Log)
	if err := isolated.RemoveLeftovers(); err != nil {
		n.Log.WarnContext(ctx, "cgroups from before this start cannot be removed", "error", err)
	}
	drivers := map[string]driver.Driver{
		config.NativeDriver: isolated,
		config.LocalDriver:  local.New(filepath.Join(dir, config.LocalDriver)),
	}
	for name, provider := range drivers {
		if !provider.Capabilities().Isolated && n.Config.Sandboxes.AllowLocal {
			n.Log.WarnContext(ctx, "NO ISOLATION: sandboxes.allow_local lets workflows run commands on this host with all of this user's rights", "driver", name)
		}
		if kept, err := provider.List(ctx); err != nil {
			n.Log.WarnContext(ctx, "a driver cannot list its sandboxes", "driver", name, "error", err)
		} else if len(kept) > 0 {
			n.Log.InfoContext(ctx, "sandboxes are kept from before this start", "driver", name, "count", len(kept))
		}
	}
	return drivers, nil
}
