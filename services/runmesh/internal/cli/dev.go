package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func devCommand(c console) *cobra.Command {
	var (
		p       place
		logs    logging
		dev     mesh.Dev
		watched string
	)
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run every service and NATS in one process",
		Long: `Run every service and NATS in one process. Other runmesh commands on the same data folder find it.

The token is RUNMESH_TOKEN, or else one that is made in the data folder. Port 0 picks a free port.
SIGINT or SIGTERM lets the calls in flight finish, and a second signal stops at once.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if dev.DataDir, err = p.dataDir(); err != nil {
				return err
			}
			if dev.Config, err = p.loadConfig(); err != nil {
				return err
			}
			dev.ConfigFile = absolute(p.configFile())
			if dev.Log, err = logs.logger(dev.Config); err != nil {
				return err
			}
			runs, err := listUnfinished(dev.DataDir)
			if err != nil {
				return err
			}
			if err := p.checkTakeover(runs); err != nil {
				return err
			}
			var watch *folderWatch
			if watched != "" {
				if watch, err = c.watchFolder(watched, dev.Config.Limits); err != nil {
					return err
				}
				defer watch.watcher.Close()
			}
			dev.Ready = func(endpoints mesh.Endpoints) {
				go forgetWhenEnded(command.Context(), endpoints, dev.DataDir, runs)
				c.showReady(command.Context(), endpoints, dev.DataDir, p.describeConfig())
				if watch != nil {
					go func() { c.report(call(command.Context(), server{target: targetOf(endpoints)}, watch.run)) }()
				}
			}
			return dev.Run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&dev.HTTP, "http", mesh.DefaultHTTP, "serve REST on `ADDR`")
	flags.StringVar(&dev.GRPC, "grpc", mesh.DefaultGRPC, "serve gRPC on `ADDR`")
	flags.StringVar(&dev.NATS, "nats", mesh.DefaultNATS, "serve NATS on `ADDR`")
	flags.BoolVar(&dev.Insecure, "insecure", false, "listen beyond loopback even with no tls in the config")
	flags.StringVar(&watched, "watch", "", "register the workflows in `DIR` at the start and whenever they change")
	_ = command.MarkFlagDirname("watch")
	p.addFlags(command)
	logs.addFlags(command)
	return command
}

// showReady writes to standard output, so that a log in JSON stays pure.
func (c console) showReady(ctx context.Context, endpoints mesh.Endpoints, dataDir, config string) {
	var r record
	r.add("  REST", endpoints.URL())
	r.add("  gRPC", endpoints.Address())
	r.add("  NATS", endpoints.NATS)
	r.add("  config", config)
	r.add("  data", dataDir)
	r.add("  token", "in "+cmp.Or(endpoints.TokenFile, "RUNMESH_TOKEN"))
	c.report(call(ctx, server{target: targetOf(endpoints)}, func(ctx context.Context, s server) error {
		link, err := signInLink(ctx, s, endpoints.URL())
		if err == nil {
			r.add("  console", link)
		}
		return err
	}))
	c.out.Linef("%s %s", markGood, terminal.Strong.Render("runmesh is ready"))
	c.out.Table(r)
}
