package benchmark_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

var privatePages = regexp.MustCompile(`(?m)^Private_\w+: +(\d+) kB`)

// BenchmarkIdle reads the memory of sandboxes that have each run one command.
func BenchmarkIdle(b *testing.B) {
	const count = 500
	drivertest.NeedNative(b)
	d, namespaces := native.New(b.TempDir(), slog.Default()), map[string]bool{}
	for range count {
		namespaces[strings.TrimSpace(drivertest.Start(b, d).Sh("readlink /proc/self/ns/pid"))] = true
	}

	processes, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(b, err)
	var sizes []float64
	for _, process := range processes {
		if namespace, _ := os.Readlink(process + "/ns/pid"); namespaces[namespace] {
			sizes = append(sizes, privateMegabytes(b, process))
		}
	}
	require.Len(b, sizes, count, "an idle sandbox is its PID 1 and no more")
	b.Logf("private memory of %d idle sandboxes: median %.2f MB", count, median(sizes))
	within(b, "MB of the largest", slices.Max(sizes), 4)
}

func privateMegabytes(b *testing.B, process string) (size float64) {
	rollup, err := os.ReadFile(process + "/smaps_rollup")
	require.NoError(b, err)
	for _, line := range privatePages.FindAllSubmatch(rollup, -1) {
		kibibytes, err := strconv.ParseFloat(string(line[1]), 64)
		require.NoError(b, err)
		size += kibibytes * 1024 / 1e6
	}
	require.Positive(b, size)
	return size
}
