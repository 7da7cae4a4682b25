package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

func newFolder(t *testing.T) *Folder {
	store := &Store{Dir: t.TempDir(), Kept: []string{"kept/a", "kept/b"}, Scratch: []string{"scratch"}}
	f, err := store.Create(driver.ID{Tenant: "acme", Name: "run"})
	require.NoError(t, err)
	t.Chdir(f.Path)
	return f
}

func changedSince(t *testing.T, f *Folder, since time.Time) (names []string, err error) {
	dir, err := os.Open(f.Path)
	require.NoError(t, err)
	defer dir.Close()
	found := changes{since: byWallClock(since), skip: f.store.scratch()}
	defer found.close()
	err = found.search(dir, ".")
	for _, file := range found.files {
		names = append(names, file.Name())
	}
	return names, err
}

func TestSyncFindsWhatChangedAndNoMore(t *testing.T) {
	f := newFolder(t)
	for _, name := range []string{"kept/a/same", "kept/a/edited", "kept/b/deleted"} {
		require.NoError(t, os.WriteFile(name, nil, 0o600))
	}
	var since time.Time
	require.Eventually(t, func() bool {
		since = time.Now()
		names, err := changedSince(t, f, since)
		return err == nil && len(names) == 0
	}, time.Minute, tick)

	require.NoError(t, os.WriteFile("kept/a/edited", []byte("new"), 0o600))
	require.NoError(t, os.Chtimes("kept/a/edited", time.Unix(1, 0), time.Unix(1, 0)))
	require.NoError(t, os.Remove("kept/b/deleted"))
	require.NoError(t, os.WriteFile("scratch/ignored", nil, 0o600))
	require.NoError(t, os.Symlink(filepath.Dir(f.Path), "kept/b/link"))
	require.NoError(t, unix.Mkfifo("kept/b/pipe", 0o600))

	names, err := changedSince(t, f, since)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"edited", "b"}, names)
	assert.NoError(t, f.Sync(t.Context(), since))
}

func TestManyChangesSyncTheWholeFileSystem(t *testing.T) {
	f := newFolder(t)
	for i := range mostChanges {
		require.NoError(t, os.WriteFile(fmt.Sprint("kept/a/", i), nil, 0o600))
	}
	_, err := changedSince(t, f, time.Time{})
	assert.ErrorIs(t, err, errSyncAll)
	assert.NoError(t, f.Sync(t.Context(), time.Time{}))
}
