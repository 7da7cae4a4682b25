package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func serveCommand() *cobra.Command {
	var (
		p       place
		logs    logging
		service mesh.Service
		peers   = map[string]*string{}
	)
	command := &cobra.Command{
		Use:   "serve SERVICE",
		Short: "Run one service against an outside NATS",
		Long: "Run one service against an outside NATS: " + strings.Join(mesh.Services, ", ") + `.

Every service of a mesh needs the same RUNMESH_TOKEN and RUNMESH_SECRET.
SIGINT or SIGTERM lets the calls in flight finish, and a second signal stops at once.`,
		Args:              cobra.MatchAll(exactlyOne("a service: "+strings.Join(mesh.Services, ", ")), knownService),
		ValidArgsFunction: firstArgument(completeFrom(mesh.Services...)),
		RunE: func(command *cobra.Command, args []string) (err error) {
			service.Name, service.NATS = args[0], cmp.Or(service.NATS, os.Getenv("RUNMESH_NATS"))
			service.Peers = map[string]string{}
			for name, address := range peers {
				if *address != "" {
					service.Peers[name] = *address
				}
			}
			if service.DataDir, err = p.dataDir(); err != nil {
				return err
			}
			if service.Config, err = p.loadConfig(); err != nil {
				return err
			}
			if service.Log, err = logs.logger(service.Config); err != nil {
				return err
			}
			service.Log.Info("starting", "service", service.Name, "config", p.describeConfig(), "data", service.DataDir)
			return service.Run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&service.GRPC, "grpc", "", "serve gRPC on `ADDR` (default: the service's own port, on loopback)")
	flags.StringVar(&service.HTTP, "http", "", "as the api-gateway, serve REST on `ADDR` (default "+mesh.DefaultHTTP+")")
	addNATSFlags(command, &service.Outside)
	flags.BoolVar(&service.Insecure, "insecure", false, "allow plain text beyond loopback, on the api-gateway's ports and to NATS")
	flags.StringVar(&service.NATSMonitor, "nats-monitor", "", "ask the NATS monitoring port at `URL` whether it syncs every write")
	for _, name := range mesh.Services {
		if name != mesh.APIGateway {
			peers[name] = flags.String(name, "", "reach the "+name+" at `ADDRS`, with commas between; a name stands for all its addresses (default: its port, on loopback)")
		}
	}
	p.addFlags(command)
	logs.addFlags(command)
	return command
}

func knownService(_ *cobra.Command, args []string) error {
	if !slices.Contains(mesh.Services, args[0]) {
		return fmt.Errorf("there is no service %q; %s", args[0], yamldoc.Hint(args[0], mesh.Services))
	}
	return nil
}

func addNATSFlags(command *cobra.Command, outside *mesh.Outside) {
	flags := command.Flags()
	flags.StringVar(&outside.NATS, "nats", "", "connect to NATS at `URLS`, with commas between (default $RUNMESH_NATS)")
	flags.StringVar(&outside.NATSCreds, "nats-creds", "", "log in to NATS with the credentials in `FILE`")
	flags.StringVar(&outside.NATSCA, "nats-ca", "", "use TLS to NATS, and trust only the CA in `FILE`")
	flags.StringVar(&outside.NATSCert, "nats-cert", "", "use TLS to NATS, and show it the certificate in `FILE`")
	flags.StringVar(&outside.NATSKey, "nats-key", "", "read the key of --nats-cert from `FILE`")
	command.MarkFlagsRequiredTogether("nats-cert", "nats-key")
}
