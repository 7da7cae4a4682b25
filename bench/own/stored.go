//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/bench/internal/rig"
	"github.com/runmesh/runmesh/pkg/client"
)

// pageSize is that of a list which asks for none.
const fewRuns, pageSize = 1000, 100

// store is a mesh that fills with ended runs of one step.
type store struct {
	*rig.Mesh
	settle func() error

	mu  sync.Mutex
	ids []string
}

func measureStored(ctx context.Context, mesh *rig.Mesh, targets *rig.Targets) (err error) {
	s := &store{Mesh: mesh}
	if _, err := mesh.API.Register(ctx, "name: tiny\nsteps: [{id: only, set: 0}]"); err != nil {
		return err
	}
	if s.settle, err = mesh.Settler(ctx); err != nil {
		return err
	}
	var costs [2][3]float64
	for i, count := range []int64{fewRuns, *storedRuns} {
		if err = s.fill(ctx, count); err == nil {
			costs[i], err = s.costs(ctx)
		}
		if err != nil {
			return err
		}
		fmt.Printf("With %d runs: a start %.2f ms, a get %.2f ms, a page of the list %.2f ms.\n", count, costs[i][0], costs[i][1], costs[i][2])
	}
	for i, what := range []string{"A start", "A get", "A page"} {
		targets.AtMost(what+", times its cost with a thousand runs", costs[1][i]/costs[0][i], 1.5)
	}
	peak, err := mesh.PeakMemory()
	if err != nil {
		return err
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		start := time.Now()
		mesh.Stop(signal)
		if err := errors.Join(mesh.Start(ctx), s.Run(ctx, "tiny", nil), s.list(ctx)); err != nil {
			return err
		}
		targets.AtMost(fmt.Sprintf("Seconds from being %s to the end of a run and a list", signal), time.Since(start).Seconds(), 15)
		restarted, err := mesh.PeakMemory()
		fmt.Printf("Memory had peaked at %.0f MB, and that start took %.0f MB.\n", peak, restarted)
		if peak = max(peak, restarted); err != nil {
			return err
		}
	}
	targets.AtMost("Peak memory in GB", peak/1000, 1)
	return nil
}

func (s *store) start(ctx context.Context) error {
	run, err := s.API.Start(ctx, "tiny", client.StartOptions{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids = append(s.ids, run.GetId())
	return err
}

func (s *store) list(ctx context.Context) error {
	listed := 0
	for _, err := range s.API.Runs(ctx, client.ListOptions{}) {
		if listed++; err != nil || listed == pageSize {
			return err
		}
	}
	return errors.New("the list is too short")
}

func (s *store) fill(ctx context.Context, count int64) error {
	missing, start := count-int64(len(s.ids)), time.Now()
	if _, err := rig.Flood(ctx, 512, func(begun int64) bool { return begun < missing }, s.start); err != nil {
		return err
	}
	err := s.settle()
	fmt.Printf("Stored %d runs in %.0f s.\n", missing, time.Since(start).Seconds())
	return err
}

// costs has the median milliseconds of a start, of a get of any run, and of the list's first page.
func (s *store) costs(ctx context.Context) (costs [3]float64, err error) {
	get := func(ctx context.Context) error {
		_, err := s.API.Get(ctx, s.ids[rand.N(len(s.ids))])
		return err
	}
	for i, work := range []func(context.Context) error{s.start, get, s.list} {
		if costs[i], err = rig.Time(300, func() error { return work(ctx) }); err != nil {
			break
		}
	}
	return costs, err
}
