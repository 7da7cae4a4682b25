//go:build linux

// Command own measures runmesh on workloads that its peers do not have. It fails when one misses its target.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

var (
	program    = flag.String("runmesh", "", "the runmesh program")
	storedRuns = flag.Int64("stored", 1_000_000, "how many runs the workload `stored` stores")
)

type workload func(context.Context, *rig.Mesh, *rig.Targets) error

var workloads = map[string]workload{"turn": measureTurn, "token": measureTokens, "watchers": measureWatchers, "stored": measureStored}

func main() {
	rig.Main("own", run, rig.Helpers{rig.Worker: rig.Work, providerHelper: serveProvider, echoHelper: serveEcho})
}

// run takes the names of workloads, and gives each a mesh on fresh data.
func run(ctx context.Context) error {
	address := rig.FreeAddress()
	provider, err := rig.StartHelper(ctx, providerHelper, rig.Listens(address), address)
	if err != nil {
		return err
	}
	defer provider.Remove()
	var targets rig.Targets
	for _, name := range flag.Args() {
		if workloads[name] == nil {
			return fmt.Errorf("there is no workload %q; name turn, token, watchers or stored", name)
		}
		mesh, err := rig.StartMesh(ctx, "models: {providers: {standin: {kind: openai, base_url: 'http://"+address+"'}}}", *program)
		if err != nil {
			return err
		}
		measuring, cancel := context.WithCancel(ctx)
		err = workloads[name](measuring, mesh, &targets)
		cancel()
		if mesh.Close(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return targets.Err()
}
