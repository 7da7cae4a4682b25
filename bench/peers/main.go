//go:build linux

// Command peers runs the same workloads on runmesh, Restate and DBOS, in turns and on fresh data. It
// writes the medians and a chart, and fails when runmesh misses a target.
package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

var (
	runmeshProgram = flag.String("runmesh", "", "the runmesh program")
	restateProgram = flag.String("restate", "", "the restate-server program")
	postgresDir    = flag.String("postgres", "", "the folder of PostgreSQL's programs")
	straceProgram  = flag.String("strace", "strace", "the strace program, which slows fsync")
	out            = flag.String("out", "out", "the folder for peers.json and peers.svg")
	rounds         = flag.Int("rounds", 3, "how many turns each system has")
	span           = flag.Duration("span", 5*time.Second, "how long W2 starts runs, for each count in flight")
	skip           = flag.String("skip", "", "with -only, leave out these of w1, w2 and w3")
	only           = flag.String("only", "", "measure only these systems, with commas between, and write nothing")
)

func main() {
	rig.Main("peers", run, rig.Helpers{rig.Worker: rig.Work, restateService: serveRestate})
}

func run(ctx context.Context) error {
	samples := map[string][]sample{}
	for round := range *rounds {
		for i := range contenders {
			// Each round another goes first.
			c := contenders[(round+i)%len(contenders)]
			if *only != "" && !slices.Contains(strings.Split(*only, ","), c.key) {
				continue
			}
			s, err := measure(ctx, c.start)
			if err != nil {
				return fmt.Errorf("%s: %w", c.key, err)
			}
			fmt.Printf("round %d, %-7s %s\n", round+1, c.key, s)
			samples[c.key] = append(samples[c.key], s)
		}
	}
	if *only != "" {
		return nil
	}
	r := newReport(samples)
	if err := r.write(*out); err != nil {
		return err
	}
	var targets rig.Targets
	fmt.Printf("A bare sync takes %.2f ms, so W1 cannot be under %.1f ms nor W3 under %.2f s.\n", r.Sync, r.limitOfW1(), r.limitOfW3())
	targets.AtMost("W1, of Restate's", r.W1["runmesh"]/r.W1["restate"], 0.4)
	targets.AtLeast("W2, times the better peer's", r.W2["runmesh"]/max(r.W2["restate"], r.W2["dbos"]), 1.5)
	targets.AtMost("W3, of Restate's", r.W3["runmesh"]/r.W3["restate"], 0.5)
	syncs, err := countSyncs(ctx)
	if err != nil {
		return err
	}
	targets.AtLeast("Syncs that a run of W1 waits for", syncs, shortRun+1.5)
	return targets.Err()
}
