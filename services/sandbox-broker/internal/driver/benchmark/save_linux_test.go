package benchmark_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

// BenchmarkCheckpoint saves a native sandbox after each change to one small file. Bytes are a mean,
// so that a rare large save counts.
func BenchmarkCheckpoint(b *testing.B) {
	drivertest.NeedNative(b)
	var leastBytes, leastTime float64
	for _, workspace := range []struct {
		name                string
		folders, each, size int
	}{
		{"10 MB in 10 files", 1, 10, 1e6},
		{"1 GB in 1000 files", 10, 100, 1e6},
		{"1 GB in 50000 files of one folder", 1, 50_000, 20_000},
	} {
		b.Run(workspace.name, func(b *testing.B) {
			shelf, d := drivertest.NewShelf(b), native.New(b.TempDir(), slog.Default())
			d.Checkpoints = shelf.Store
			box := drivertest.Start(b, d)
			box.Sh(fmt.Sprintf("for i in $(seq %d); do mkdir $i; head -c %d /dev/urandom | split -a 4 -b %d - $i/; done",
				workspace.folders, workspace.each*workspace.size, workspace.size))
			var saved driver.Saved
			first := milliseconds(func() { saved = box.Save() })
			restore := milliseconds(func() { drivertest.StartWith(b, d, driver.Spec{From: saved.State}) })

			var times []float64
			bytes, writes := shelf.Cost(func() {
				for round := range rounds {
					box.Sh(fmt.Sprintf("echo version %d > 1/small", round))
					times = append(times, milliseconds(func() { box.Save() }))
				}
			})
			each, took := float64(bytes)/rounds, median(times)
			if leastBytes == 0 {
				leastBytes, leastTime = each, took
			}
			b.Logf("one change: median %.1f ms (%.1f times the first workspace's), %.0f bytes, %.1f writes; first save %.0f ms, restore %.0f ms",
				took, took/leastTime, each, float64(writes)/rounds, first, restore)
			within(b, "bytes / the first workspace's", each/leastBytes, 2)
		})
	}
}
