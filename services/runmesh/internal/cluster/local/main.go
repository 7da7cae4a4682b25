// Local runs a replicated mesh on loopback until it is interrupted, for `make cluster`.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/runmesh/runmesh/services/runmesh/internal/cluster"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func main() {
	var options cluster.Options
	flag.StringVar(&options.Runmesh, "runmesh", "bin/runmesh", "the runmesh program")
	flag.StringVar(&options.NATSServer, "nats-server", "nats-server", "the NATS server program")
	flag.StringVar(&options.Dir, "data", "", "the folder of the processes' data and logs")
	flag.StringVar(&options.Config, "config", "", "the services' config file")
	flag.IntVar(&options.FirstPort, "port", 7800, "the lowest of the 50 ports to listen on")
	flag.Parse()
	if err := run(options); err != nil {
		log.Fatal(err)
	}
}

func run(options cluster.Options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c, err := cluster.New(options)
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := c.Start(ctx); err != nil {
		return err
	}
	for _, p := range c.Processes {
		fmt.Printf("%-17s %s  %s\n", p.Name, p.Address(), filepath.Join(p.Dir, "log"))
	}
	gateway := c.Of(mesh.APIGateway)[0]
	fmt.Printf("\nThe cluster is ready, with REST at http://%s. Ctrl-C stops it.\n\n  export RUNMESH_ADDR=%s RUNMESH_TOKEN=$(cat %s)\n",
		gateway.HTTP(), gateway.Address(), filepath.Join(options.Dir, "token"))
	<-ctx.Done()
	return nil
}
