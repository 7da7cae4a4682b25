//go:build linux

// Command gateway measures the latency that runmesh and LiteLLM's proxy add to a model call, and
// the memory that runmesh needs for many streams at once. It fails when runmesh misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var (
	turns   = flag.Int("turns", 10, "how many turns each route has; 0 leaves latency out")
	pause   = flag.Duration("pause", 10*time.Millisecond, "the time between two requests")
	streams = flag.Int("streams", 1000, "how many streams are open at once; 0 leaves memory out")
)

func main() {
	flag.Parse()
	if flag.NArg() != 2 || *turns < 0 || *streams < 0 {
		fmt.Fprintln(os.Stderr, "usage: gateway [FLAGS] PATH-TO-RUNMESH PATH-TO-LITELLM")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := isolated(ctx, func() error { return run(ctx, flag.Arg(0), flag.Arg(1)) })
	stop()
	if err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "gateway:", err)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, runmesh, litellm string) error {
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
