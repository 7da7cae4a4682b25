package native_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

// newDriver uses a folder whose name would break a mount's options.
func newDriver(dir string) driver.Driver {
	return native.New(filepath.Join(dir, "a,b:c d"), slog.Default())
}

func TestConformance(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		drivertest.Run(t, newDriver)
	})
}

func BenchmarkCreateToFirstCommand(b *testing.B) {
	drivertest.NeedNative(b)
	provider := newDriver(b.TempDir())
	for b.Loop() {
		box := drivertest.Start(b, provider)
		box.Sh("true")
		b.StopTimer()
		box.Stop()
		b.StartTimer()
	}
}

func BenchmarkFurtherCommand(b *testing.B) {
	drivertest.NeedNative(b)
	box := drivertest.Start(b, newDriver(b.TempDir()))
	for b.Loop() {
		box.Sh("true")
	}
}

// BenchmarkSync times the sync that follows a command which changed one small file.
func BenchmarkSync(b *testing.B) {
	drivertest.NeedNative(b)
	for _, setting := range []struct {
		name, prepare string
		unrelated     int
	}{
		{name: "empty workspace"},
		{name: "10000 other files", prepare: "seq 10000 | xargs touch"},
		{name: "64 MiB unsynced on the host", unrelated: 64 << 20},
	} {
		b.Run(setting.name, func(b *testing.B) {
			box := drivertest.Start(b, newDriver(b.TempDir()))
			box.Sh(setting.prepare + "\nsleep 0.1")
			require.NoError(b, box.Sync(b.Context(), time.Time{}))
			unrelated, data := filepath.Join(b.TempDir(), "unrelated"), make([]byte, setting.unrelated)
			for b.Loop() {
				b.StopTimer()
				// Overwriting the file would make ext4 flush it.
				require.NoError(b, os.RemoveAll(unrelated))
				require.NoError(b, os.WriteFile(unrelated, data, 0o600))
				since := time.Now()
				box.Sh("echo more >> file")
				b.StartTimer()
				require.NoError(b, box.Sync(b.Context(), since))
			}
		})
	}
}
