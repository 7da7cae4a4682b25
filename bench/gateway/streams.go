//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

const (
	waves = 6
	// hold is how long all of a wave's streams are open together.
	hold = 5 * time.Second
	// mostGrowth is how much more memory may be added later than was before. A collector's peaks differ.
	mostGrowth = 1.25
)

// crowd is many clients of one runmesh.
type crowd struct {
	server   *server
	provider *provider
	// idle is the megabytes that were resident before any came.
	idle float64
}

func holdStreams(ctx context.Context, p *provider, runmesh string) error {
	if err := rig.ShrinkSocketBuffers(); err != nil {
		return err
	}
	s, err := startRunmesh(ctx, "runmesh", runmesh, p, "")
	if err != nil {
		return err
	}
	defer s.Remove()
	// The first reading is the peak of the start, and the second what is resident now.
	if _, err := s.PeakMemory(); err != nil {
		return err
	}
	c := crowd{server: s, provider: p}
	if c.idle, err = s.PeakMemory(); err != nil {
		return err
	}
	fmt.Printf("Peak resident memory that %d streams at once add to the %.0f MB of an idle runmesh\n\n", *streams, c.idle)
	return errors.Join(c.comeInWaves(ctx), c.stopReading(ctx))
}

func (c crowd) comeInWaves(ctx context.Context) error {
	var added []float64
	for wave := range waves {
		before := c.provider.tokens.Load()
		if err := c.gather(ctx, paced, func() error { time.Sleep(hold); return nil }); err != nil {
			return err
		}
		peak, err := c.report(fmt.Sprintf("wave %d, %d tokens", wave+1, c.provider.tokens.Load()-before))
		if err != nil {
			return err
		}
		added = append(added, peak)
	}
	return checkGrowth("from wave to wave", slices.Max(added[:waves/2]), slices.Max(added[waves/2:]))
}

func (c crowd) stopReading(ctx context.Context) error {
	before := c.provider.tokens.Load()
	return c.gather(ctx, flood, func() error {
		for last, deadline := before, time.Now().Add(2*time.Minute); c.provider.tokens.Load() != last; time.Sleep(2 * time.Second) {
			if last = c.provider.tokens.Load(); time.Now().After(deadline) || ctx.Err() != nil {
				return fmt.Errorf("runmesh took %d tokens that no client reads, and was still taking more", last-before)
			}
		}
		stalled, err := c.report(fmt.Sprintf("no client reads, provider stalled at %d tokens", c.provider.tokens.Load()-before))
		if err != nil {
			return err
		}
		time.Sleep(2 * hold)
		later, err := c.report(fmt.Sprintf("%s later, at %d tokens", 2*hold, c.provider.tokens.Load()-before))
		if err != nil {
			return err
		}
		return checkGrowth("while no client read", stalled, later)
	})
}

// gather opens the streams, keeps them all open during meanwhile, and then checks that each arrives
// whole. The clients of a flood read only its first token until then.
func (c crowd) gather(ctx context.Context, model string, meanwhile func() error) error {
	defer http.DefaultClient.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	clients, ctx := errgroup.WithContext(ctx)
	var begun atomic.Int64
	allBegun, resume := make(chan struct{}), make(chan struct{})
	c.provider.holding.Store(true)
	for range *streams {
		clients.Go(func() error {
			return c.server.call(c.server.request(ctx, model, true), func() {
				if begun.Add(1) == int64(*streams) {
					close(allBegun)
				}
				if model == flood {
					<-resume
				}
			})
		})
	}
	var err error
	select {
	case <-allBegun:
		if err = meanwhile(); err == nil && c.provider.open.Load() != int64(*streams) {
			err = fmt.Errorf("%d streams were open at the provider, not %d", c.provider.open.Load(), *streams)
		}
	case <-ctx.Done():
	}
	c.provider.holding.Store(false)
	close(resume)
	return errors.Join(err, clients.Wait())
}

// report prints the most megabytes that were added since the last report, and returns them.
func (c crowd) report(when string) (float64, error) {
	peak, err := c.server.PeakMemory()
	if err != nil {
		return 0, err
	}
	added := peak - c.idle
	fmt.Printf("  %4.0f MB  %4.0f kB a stream  %s\n", added, added*1e3/float64(*streams), when)
	return added, nil
}

func checkGrowth(when string, before, after float64) error {
	if after > before*mostGrowth {
		return fmt.Errorf("the added memory grew %s, from %.0f MB to %.0f MB", when, before, after)
	}
	return nil
}
