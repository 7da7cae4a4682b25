package native_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

func awaitSpares(t testing.TB, d native.Driver) {
	require.Eventually(t, func() bool { return d.Spares() == config.Default().Sandboxes.Native.Pool }, time.Minute, time.Millisecond)
}

func spareFolders(t *testing.T, d native.Driver) (folders []os.FileInfo) {
	entries, _ := os.ReadDir(filepath.Join(d.Dir, ".pool"))
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		folders = append(folders, info)
	}
	return folders
}

func TestThePoolFillsAtFirstUseAndASpareIsAnOrdinarySandbox(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		d := open(t, t.TempDir(), native.Options{Config: config.Default(), Checkpoints: drivertest.NewShelf(t).Store})
		assert.NoDirExists(t, d.Dir)
		first := drivertest.Start(t, d)
		first.Sh("echo first > file")
		awaitSpares(t, d)
		spares := spareFolders(t, d)

		box := drivertest.Start(t, d)
		home, err := os.Stat(filepath.Join(d.Dir, box.ID.Tenant, box.ID.Name))
		require.NoError(t, err)
		assert.True(t, os.SameFile(home, spares[0]) || os.SameFile(home, spares[1]))
		output := box.Run(driver.Command{Script: "test ! -e file; echo second | tee file /usr/local/bin/file > $RUNMESH_OUTPUT/out"}).Output
		assert.Equal(t, "second\n", box.Read(output+"/out"))
		saved := box.Save()
		box.Restart()
		assert.Equal(t, "second\nsecond\n", box.Sh("cat file /usr/local/bin/file"))

		awaitSpares(t, d)
		listed, err := d.List(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, []driver.ID{first.ID, box.ID}, listed)
		assert.Equal(t, "second\n", drivertest.StartWith(t, d, driver.Spec{From: saved.State}).Sh("cat file"))
		first.Stop()
		first.Sandbox, err = d.Create(t.Context(), first.ID, driver.Spec{})
		require.NoError(t, err)
		assert.Equal(t, "first\n", first.Sh("cat file"), "no spare takes the place of a sandbox's files")

		d.Close()
		assert.Empty(t, spareFolders(t, d))
		box.Sh("true")
	})
}

func TestSparesThatACrashLeftAreRemoved(t *testing.T) {
	drivertest.NeedNative(t)
	dir := t.TempDir()
	left, err := newDriver(dir).Create(t.Context(), driver.ID{Tenant: ".pool", Name: "left"}, driver.Spec{})
	require.NoError(t, err)
	left.Stop()
	assert.Empty(t, spareFolders(t, open(t, dir, native.Options{Config: config.Default()})))
}

func BenchmarkPoolToFirstCommand(b *testing.B) {
	drivertest.NeedNative(b)
	d := open(b, b.TempDir(), native.Options{Config: config.Default()})
	box := drivertest.Start(b, d)
	for b.Loop() {
		b.StopTimer()
		box.Stop()
		awaitSpares(b, d)
		b.StartTimer()
		box = drivertest.Start(b, d)
		box.Sh("true")
	}
}
