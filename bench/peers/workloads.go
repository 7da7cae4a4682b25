//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

// The steps of a run in W1 and W2, and in W3. Each is a no-op that is durable before the next starts.
const shortRun, longRun = 10, 1000

// system is a server on fresh data.
type system struct {
	// inOrder checks that calls wait for syncs that take some time. Only runmesh has it.
	inOrder func(ctx context.Context, sync time.Duration) error
	// run returns once a run of so many steps has completed.
	run func(ctx context.Context, steps int) error
	// settle returns once all that follows from those runs is done. It may be nil.
	settle func() error
	stop   func()
}

type contender struct {
	key, name string
	start     func(context.Context) (system, error)
}

var contenders = []contender{
	{"runmesh", "runmesh", func(ctx context.Context) (system, error) { return startRunmesh(ctx, *runmeshProgram) }},
	{"restate", "Restate", startRestate},
	{"dbos", "DBOS", startDBOS},
}

// sample is one turn of one system.
type sample struct {
	// sync and w1 are in milliseconds, and w3 in seconds.
	sync, w1, w3 float64
	// w2 has the runs a second with 64 and with 256 in flight.
	w2 [2]float64
}

func (s sample) String() string {
	return fmt.Sprintf("W1 %5.1f ms   W2 %4.0f and %4.0f runs/s   W3 %.2f s   bare sync %.2f ms", s.w1, s.w2[0], s.w2[1], s.w3, s.sync)
}

func measure(ctx context.Context, start func(context.Context) (system, error)) (s sample, err error) {
	// What the one before left to be written must not slow this one.
	syscall.Sync()
	if s.sync, err = rig.SyncTime(); err != nil {
		return s, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	under, err := start(ctx)
	if err != nil {
		return s, err
	}
	defer under.stop()
	timeRuns := func(workload string, runs, steps int) (milliseconds float64) {
		if err == nil && !strings.Contains(*skip, workload) {
			milliseconds, err = rig.Time(runs, func() error { return under.run(ctx, steps) })
		}
		return milliseconds
	}
	timeRuns("warm-up", 30, shortRun)
	s.w1, s.w3 = timeRuns("w1", 200, shortRun), timeRuns("w3", 3, longRun)/1000
	for i, inFlight := range []int{64, 256} {
		if err == nil && !strings.Contains(*skip, "w2") {
			s.w2[i], err = under.throughput(ctx, inFlight)
		}
	}
	return s, err
}

func (s system) throughput(ctx context.Context, inFlight int) (float64, error) {
	start := time.Now()
	done, err := rig.Flood(ctx, inFlight, func(int64) bool { return time.Since(start) < *span }, func(ctx context.Context) error { return s.run(ctx, shortRun) })
	if err == nil && s.settle != nil {
		err = s.settle()
	}
	return float64(done) / time.Since(start).Seconds(), err
}
