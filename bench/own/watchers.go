//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/bench/internal/rig"
	"github.com/runmesh/runmesh/pkg/client"
)

func measureTokens(ctx context.Context, mesh *rig.Mesh, _ *rig.Targets) error {
	if _, err := mesh.API.Register(ctx, "name: talk\nagents: {a: {model: standin/clock}}\nsteps: [{id: ask, agent: a, prompt: Go.}]"); err != nil {
		return err
	}
	run, err := mesh.API.Start(ctx, "talk", client.StartOptions{})
	if err != nil {
		return err
	}
	var delays []float64
	for e, err := range mesh.API.Watch(ctx, run.GetId(), client.WatchOptions{}) {
		if err != nil {
			return err
		}
		for token := range strings.FieldsSeq(e.GetDeltaText().GetText()) {
			sent, err := strconv.ParseInt(token, 10, 64)
			if err != nil {
				return err
			}
			delays = append(delays, rig.Milliseconds(time.Since(time.Unix(0, sent))))
		}
	}
	if len(delays) != tokens {
		return fmt.Errorf("the watcher got %d of %d tokens", len(delays), tokens)
	}
	fmt.Printf("From a provider's token to a watcher: median %.2f ms, p99 %.2f ms.\n", rig.Median(delays), rig.Quantile(delays, 0.99))
	return nil
}

// Each run has an audience, and gets a signal at each beat. A signal is one event.
const (
	watchedRuns, audience = 100, 100
	beats, beat           = 150, 100 * time.Millisecond
	connections           = 10
)

func measureWatchers(ctx context.Context, mesh *rig.Mesh, targets *rig.Targets) error {
	if _, err := mesh.API.Register(ctx, "name: watched\nsteps: [{id: hear, wait: {event: end}}]"); err != nil {
		return err
	}
	var clients []*client.Client
	for range connections {
		c, err := mesh.Dial()
		if err != nil {
			return err
		}
		defer c.Close()
		clients = append(clients, c)
	}
	group, ctx := errgroup.WithContext(ctx)
	delays, runs := make([][]float64, watchedRuns*audience), make([]string, watchedRuns)
	for r := range runs {
		run, err := mesh.API.Start(ctx, "watched", client.StartOptions{})
		if err != nil {
			return err
		}
		runs[r] = run.GetId()
		var joined sync.WaitGroup
		for w := r * audience; w < (r+1)*audience; w++ {
			joined.Add(1)
			group.Go(func() (err error) {
				delays[w], err = watch(ctx, clients[w%connections], runs[r], sync.OnceFunc(joined.Done))
				return err
			})
		}
		joined.Wait()
	}
	start := time.Now()
	for r, run := range runs {
		group.Go(func() error { return signalRun(ctx, mesh.API, run, start.Add(beat*time.Duration(r)/watchedRuns)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	took, all := time.Since(start), slices.Concat(delays...)
	memory, err := mesh.PeakMemory()
	fmt.Printf("%d watchers got %d events, %.1f a second in each run: median %.0f ms after their signal was due, p99 %.0f ms. The server peaked at %.0f MB.\n",
		len(delays), len(all), beats/took.Seconds(), rig.Median(all), rig.Quantile(all, 0.99), memory)
	targets.AtLeast("Events a second in each run", beats/took.Seconds(), 9.5)
	targets.AtMost("Events that a watcher missed", float64(len(delays)*beats-len(all)), 0)
	return err
}

// signalRun sends each signal when it is due, whether or not the one before has been answered, and has it say when
// that was. One that overload refuses is sent again.
func signalRun(ctx context.Context, c *client.Client, run string, start time.Time) error {
	var sending errgroup.Group
	for i := range beats {
		due := start.Add(time.Duration(i) * beat)
		time.Sleep(time.Until(due))
		sending.Go(func() error {
			for {
				_, err := c.Signal(ctx, run, "beat", client.SignalOptions{Payload: due.UnixNano(), IdempotencyKey: strconv.Itoa(i)})
				if status.Code(err) != codes.ResourceExhausted {
					return err
				}
				time.Sleep(time.Second)
			}
		})
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	_, err := c.Signal(ctx, run, "end", client.SignalOptions{IdempotencyKey: "end"})
	return err
}

// watch returns the delay of each beat, and fails at a gap.
func watch(ctx context.Context, c *client.Client, run string, joined func()) (delays []float64, _ error) {
	defer joined()
	var last int64
	for e, err := range c.Watch(ctx, run, client.WatchOptions{}) {
		if joined(); err != nil {
			return nil, err
		}
		if last++; e.GetSeq() != last {
			return nil, fmt.Errorf("a watcher got the event %d in place of %d", e.GetSeq(), last)
		}
		if due, err := strconv.ParseInt(e.GetSignalReceived().GetPayload().GetText(), 10, 64); err == nil {
			delays = append(delays, rig.Milliseconds(time.Since(time.Unix(0, due))))
		}
	}
	return delays, nil
}
