package meshtest

import (
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Build builds a program with the flags of the test binary. With any others, nothing in the build
// cache would fit, and every dependency would be compiled again.
func Build(t testing.TB, source, binary string) {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	require.True(t, ok)
	args := []string{"build", "-buildvcs=false", "-o", binary}
	for _, setting := range info.Settings {
		if slices.Contains([]string{"-race", "-trimpath", "-tags", "-gcflags"}, setting.Key) {
			args = append(args, setting.Key+"="+setting.Value)
		}
	}
	output, err := exec.CommandContext(t.Context(), "go", append(args, source)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
