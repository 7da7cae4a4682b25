package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/runmesh/internal/cluster"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// measureTakeovers has runs on every partition call a tool without end, so their histories grow from round to
// round. It kills a scheduler, and takes the time from then until the tool has been called twice more by the
// slowest, since one call may have been on its way.
func (l *load) measureTakeovers(ctx context.Context, c *cluster.Cluster, rounds int) error {
	const runs, target = 48, 5 * time.Second
	var times []time.Duration
	var steady []*run
	for n := range runs {
		r := &run{n: n, workflow: "steady"}
		if steady = append(steady, r); !l.start(ctx, r) {
			return errFailed
		}
		// A call that was committed and not yet sent when its scheduler died is asked about.
		go l.watch(ctx, r)
	}
	for round := range rounds {
		rest(ctx, 8*time.Second)
		victim := c.Of(mesh.Scheduler)[round%2]
		victim.Stop(syscall.SIGKILL)
		death, slowest, stalled := time.Now(), time.Duration(0), 0
		for _, r := range steady {
			took := l.awaitCalls(ctx, effect{r.n, "beat"}, death)
			if slowest = max(slowest, took); took > time.Second {
				stalled++
			}
		}
		log.Printf("killed %s after %d steps of a run: %d of %d runs stood still, the slowest for %.2f s",
			victim.Name, len(l.timesOf(effect{0, "beat"})), stalled, runs, slowest.Seconds())
		if times = append(times, slowest); slowest >= time.Minute {
			return errFailed
		}
		if err := victim.Start(); err != nil {
			return err
		}
	}
	slices.Sort(times)
	fmt.Printf("%d takeovers: median %.2f s, worst %.2f s, target %.0f s\n", rounds, times[rounds/2].Seconds(), times[rounds-1].Seconds(), target.Seconds())
	if times[rounds-1] > target {
		return errFailed
	}
	return nil
}

// awaitCalls returns how long after a moment an effect had its second call, or a minute.
func (w *world) awaitCalls(ctx context.Context, e effect, since time.Time) time.Duration {
	for {
		if later := slices.DeleteFunc(slices.Clone(w.timesOf(e)), since.After); len(later) > 1 {
			return later[1].Sub(since)
		}
		if time.Since(since) > time.Minute || !rest(ctx, 20*time.Millisecond) {
			return time.Minute
		}
	}
}
