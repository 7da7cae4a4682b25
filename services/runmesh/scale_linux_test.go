package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// inProcess runs a whole mesh in the benchmark's own process, where its goroutines can be counted.
func inProcess(b *testing.B) *client.Client {
	return inProcessAt(b, b.TempDir(), "")
}

// inProcessAt is inProcess with a data folder and more config.
func inProcessAt(b *testing.B, data, settings string) *client.Client {
	path := filepath.Join(b.TempDir(), config.DefaultFile)
	require.NoError(b, os.WriteFile(path, []byte(settings+"egress: {allow_private: [127.0.0.1/32]}"), 0o600))
	loaded, err := config.Load(path)
	require.NoError(b, err)

	const free = "127.0.0.1:0"
	ready := make(chan mesh.Endpoints, 1)
	meshtest.Go(b, mesh.Dev{
		DataDir: data, HTTP: free, GRPC: free, NATS: free, Config: loaded,
		Log: slog.New(slog.NewTextHandler(b.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})), Ready: func(e mesh.Endpoints) { ready <- e },
	}.Run)
	endpoints := <-ready
	c, err := client.Dial(endpoints.GRPC, endpoints.Token)
	require.NoError(b, err)
	b.Cleanup(func() { _ = c.Close() })
	return c
}

// BenchmarkGrowth compares the time of an item among 10,000 with that among 1,000. Each item is a
// call of an HTTP tool, and so is journalled.
func BenchmarkGrowth(b *testing.B) {
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer tool.Close()
	for name, step := range map[string]string{
		"map":  `map: "${{ lists.range(input) }}", do: [{id: call, tool: echo, with: {n: "${{ item }}"}}]`,
		"loop": `loop: {times: "${{ input }}"}, do: [{id: call, tool: echo, with: {n: "${{ pass.index }}"}}]`,
	} {
		b.Run(name, func(b *testing.B) {
			c := inProcess(b)
			_, err := c.Register(b.Context(), fmt.Sprintf("name: w\ntools: {echo: {http: {url: %q}}}\nsteps: [{id: all, %s}]", tool.URL, step))
			require.NoError(b, err)
			anItem := func(items, runs int) float64 {
				start := time.Now()
				for range runs {
					run, err := c.Start(b.Context(), "w", client.StartOptions{Input: items})
					require.NoError(b, err)
					run, err = c.Wait(b.Context(), run.GetId())
					require.NoError(b, err)
					require.Nil(b, run.GetError())
				}
				return time.Since(start).Seconds() * 1e3 / float64(items*runs)
			}
			for b.Loop() {
				few, many := anItem(1000, 3), anItem(10_000, 1)
				b.ReportMetric(few, "ms/item-of-1000")
				b.ReportMetric(many, "ms/item-of-10000")
				b.ReportMetric(many/few, "ratio")
			}
		})
	}
}

// BenchmarkWaiting measures what 100,000 runs add to the process, NATS included, while each waits
// for an approval with a time-out of a month.
func BenchmarkWaiting(b *testing.B) {
	const runs, clients = 100_000, 32
	c := inProcess(b)
	_, err := c.Register(b.Context(), "name: w\nsteps: [{id: ask, approval: {message: Go}, timeout: 30d}]")
	require.NoError(b, err)
	// The first run opens the connections and the files that all later ones share.
	_, err = c.Start(b.Context(), "w", client.StartOptions{})
	require.NoError(b, err)
	for b.Loop() {
		goroutines, resident := atRest(b, c)
		starters, ctx := errgroup.WithContext(b.Context())
		for range clients {
			starters.Go(func() error {
				for range runs / clients {
					if _, err := c.Start(ctx, "w", client.StartOptions{}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(b, starters.Wait())
		goroutinesAfter, residentAfter := atRest(b, c)

		waiting := 0
		for _, err := range c.Runs(b.Context(), client.ListOptions{Status: runv1.RunStatus_RUN_STATUS_WAITING}) {
			require.NoError(b, err)
			waiting++
		}
		require.Equal(b, 1+runs, waiting)
		b.ReportMetric(float64(goroutinesAfter-goroutines), "added-goroutines")
		b.ReportMetric(float64(residentAfter-resident)/1e6, "added-MB")
	}
}

// atRest waits until the process has used almost no CPU for five seconds, and then measures it.
func atRest(b *testing.B, c *client.Client) (goroutines, residentBytes int) {
	ctx, cancel := context.WithTimeout(b.Context(), 20*time.Minute)
	defer cancel()
	for _, err := range c.Runs(ctx, client.ListOptions{Workflow: "none"}) {
		require.NoError(b, err)
	}
	for used := time.Hour; used > 250*time.Millisecond; {
		require.NoError(b, ctx.Err())
		before := cpuTime(b)
		<-time.After(5 * time.Second)
		used = cpuTime(b) - before
	}
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(b, err)
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	require.NoError(b, err)
	return runtime.NumGoroutine(), pages * os.Getpagesize()
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
