// Package benchmark_test holds native sandboxes to their targets, against Docker and bubblewrap.
// Each benchmark takes its own samples, so run it with -benchtime 1x, as make bench-sandbox does.
package benchmark_test

import (
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/docker/dockertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

const rounds = 51

func TestMain(m *testing.M) { dockertest.Main(m) }

func median(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds() * 1000
}

// BenchmarkStart takes turns among the four, so that a change in load falls on each alike. A native
// sandbox is timed to the end of its first command, and the two programs to their own exit.
func BenchmarkStart(b *testing.B) {
	daemon := dockertest.Docker(b)
	drivertest.NeedNative(b)
	settings := config.Default()
	cold, warm := native.New(b.TempDir(), slog.Default()), native.Open(b.TempDir(), slog.Default(), native.Options{Config: settings})
	b.Cleanup(warm.Close)

	sandbox := func(d driver.Driver) float64 {
		var box *drivertest.Box
		defer func() { box.Stop() }()
		return milliseconds(func() {
			box = drivertest.Start(b, d)
			box.Sh("true")
		})
	}
	program := func(args ...string) float64 {
		command := exec.CommandContext(b.Context(), args[0], args[1:]...)
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.TempDir()}
		return milliseconds(func() {
			output, err := command.CombinedOutput()
			require.NoError(b, err, "%s", output)
		})
	}
	var colds, warms, dockers, bubblewraps []float64
	for range 1 + rounds {
		dockers = append(dockers, program("docker", "--host", daemon.Host, "run", "--rm", "--network", "none", dockertest.Image, "true"))
		bubblewraps = append(bubblewraps, program("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"))
		colds = append(colds, sandbox(cold))
		warms = append(warms, sandbox(warm))
		require.Eventually(b, func() bool { return warm.Spares() == settings.Sandboxes.Native.Pool }, time.Minute, time.Millisecond)
	}

	// The first round fills the caches and the pool.
	coldTime, dockerTime, bubblewrapTime := median(colds[1:]), median(dockers[1:]), median(bubblewraps[1:])
	b.Logf("medians of %d: cold %.1f ms, pool %.1f ms, docker run %.1f ms, bubblewrap %.1f ms", rounds, coldTime, median(warms[1:]), dockerTime, bubblewrapTime)
	within(b, "cold / docker run", coldTime/dockerTime, 0.1)
	within(b, "cold / bubblewrap", coldTime/bubblewrapTime, 3)
}

// within prints a figure with its target, and fails the benchmark if it misses.
func within(b *testing.B, what string, figure, most float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.Logf("%s = %.3f (target: at most %g)", what, figure, most)
	assert.LessOrEqual(b, figure, most, what)
}
