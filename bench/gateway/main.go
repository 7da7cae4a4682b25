//go:build linux

// Command gateway measures the latency that runmesh and LiteLLM's proxy add to a model call, and
// the memory that runmesh needs for many streams at once. It fails when runmesh misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"time"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

var (
	turns   = flag.Int("turns", 10, "how many turns each route has; 0 leaves latency out")
	pause   = flag.Duration("pause", 10*time.Millisecond, "the time between two requests")
	streams = flag.Int("streams", 1000, "how many streams are open at once; 0 leaves memory out")
)

func main() {
	rig.Main("gateway", run, nil)
}

func run(ctx context.Context) error {
	if flag.NArg() != 2 || *turns < 0 || *streams < 0 {
		return errors.New("usage: gateway [FLAGS] PATH-TO-RUNMESH PATH-TO-LITELLM")
	}
	runmesh, litellm := flag.Arg(0), flag.Arg(1)
	provider := startProvider()
	defer provider.Close()
	var latencyErr, memoryErr error
	if *turns > 0 {
		latencyErr = compareLatency(ctx, provider, runmesh, litellm)
	}
	if *streams > 0 && ctx.Err() == nil {
		memoryErr = holdStreams(ctx, provider, runmesh)
	}
	return errors.Join(latencyErr, memoryErr)
}
