//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/runmesh/runmesh/bench/internal/rig"
	"github.com/runmesh/runmesh/pkg/client"
)

func startRunmesh(ctx context.Context, program ...string) (system, error) {
	mesh, err := rig.StartMesh(ctx, "", program...)
	if err != nil {
		return system{}, err
	}
	s := system{stop: mesh.Close, run: func(ctx context.Context, steps int) error { return mesh.Run(ctx, fmt.Sprint("steps-", steps), nil) }}
	s.settle, err = mesh.Settler(ctx)
	s.inOrder = func(ctx context.Context, sync time.Duration) error { return checkOrder(ctx, mesh, sync) }
	for _, steps := range []int{shortRun, longRun} {
		var source strings.Builder
		fmt.Fprintf(&source, "name: steps-%d\n%soutput: done\nsteps:\n", steps, rig.NoopTool)
		for i := range steps {
			fmt.Fprintf(&source, "  - {id: s%d, tool: noop}\n", i)
		}
		_, refused := mesh.API.Register(ctx, source.String())
		err = errors.Join(err, refused)
	}
	if err = errors.Join(err, mesh.StartWorker(ctx)); err != nil {
		mesh.Close()
	}
	return s, err
}

// countSyncs makes each fsync of runmesh's last longer, and returns by how many such delays W1 grows.
func countSyncs(ctx context.Context) (float64, error) {
	const delay = 20 * time.Millisecond
	var w1 [2]float64
	for i, added := range []time.Duration{time.Microsecond, delay} {
		slowed := fmt.Sprint("inject=fsync,fdatasync:delay_exit=", added.Microseconds())
		s, err := startRunmesh(ctx, *straceProgram, "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=fsync,fdatasync", "-e", slowed, *runmeshProgram)
		if err != nil {
			return 0, err
		}
		w1[i], err = rig.Time(15, func() error { return s.run(ctx, shortRun) })
		if err == nil {
			err = s.inOrder(ctx, added)
		}
		if s.stop(); err != nil {
			return 0, err
		}
	}
	fmt.Printf("Under strace W1 takes %.1f ms, and %.1f ms with %s added to each sync.\n", w1[0], w1[1], delay)
	return (w1[1] - w1[0]) / rig.Milliseconds(delay), nil
}

// checkOrder fails if a worker gets a call sooner than the syncs before it allow: one for the run's start, and
// one for the start of each call so far.
func checkOrder(ctx context.Context, mesh *rig.Mesh, sync time.Duration) error {
	source := fmt.Sprintf("name: order\ntools: {clock: {worker: bench}}\nsteps: [{id: all, loop: {times: %d}, do: [{id: look, tool: clock}]}]\noutput: ${{ steps.all.results }}", shortRun)
	if _, err := mesh.API.Register(ctx, source); err != nil {
		return err
	}
	var arrivals []time.Time
	start := time.Now()
	_, err := mesh.API.StartAndWait(ctx, "order", client.StartOptions{}, &arrivals)
	for i, arrival := range arrivals {
		if after := arrival.Sub(start); after < time.Duration(i+2)*sync {
			return fmt.Errorf("the call %d reached its worker after %s, before its start can have been synced", i+1, after)
		}
	}
	return err
}
