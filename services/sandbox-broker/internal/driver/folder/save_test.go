package folder_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/tree"
)

var run, heir = driver.ID{Tenant: "acme", Name: "run"}, driver.ID{Tenant: "acme", Name: "heir"}

// rig is one sandbox's folder, and the store that it is in.
type rig struct {
	*folder.Folder
	t     testing.TB
	store *folder.Store
	shelf *drivertest.Shelf
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, shelf: drivertest.NewShelf(t)}
	r.store = &folder.Store{Name: "test", Checkpoints: r.shelf.Store, Dir: t.TempDir(), Kept: []string{"upper/files"}}
	t.Cleanup(func() { assert.NoError(t, tree.Tree(r.store.Dir).RemoveAll(run.Tenant)) })
	var err error
	r.Folder, err = r.store.Create(run)
	require.NoError(t, err)
	return r
}

func (r *rig) at(name string) string { return filepath.Join(r.Path, "upper/files", name) }

func (r *rig) write(name, content string) {
	require.NoError(r.t, os.WriteFile(r.at(name), []byte(content), 0o644))
}

func (r *rig) save() string {
	saved, err := r.Save(context.Background())
	require.NoError(r.t, err)
	return saved.State
}

func (r *rig) reopen(id driver.ID) {
	var err error
	r.Folder, err = r.store.Open(id)
	require.NoError(r.t, err)
}

func (r *rig) restore(id driver.ID, state string) *rig {
	restored, err := r.store.Restore(r.t.Context(), id, state)
	require.NoError(r.t, err)
	return &rig{restored, r.t, r.store, r.shelf}
}

func (r *rig) read(name string) string {
	content, err := os.ReadFile(r.at(name))
	require.NoError(r.t, err)
	return string(content)
}

// look describes every entry, by other means than Save's.
func (r *rig) look() (lines []string) {
	names := map[uint64]string{}
	require.NoError(r.t, filepath.Walk(r.at(""), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, r.at(""))
		stat, _ := info.Sys().(*syscall.Stat_t)
		if names[stat.Ino] == "" {
			names[stat.Ino] = name
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		mark := make([]byte, 16)
		_, _ = unix.Lgetxattr(path, "user.mark", mark)
		lines = append(lines, fmt.Sprintf("%q %s %d %q %q %x %x", name, info.Mode(), info.ModTime().UnixNano(), names[stat.Ino], target, mark, sha256.Sum256(content)))
		return err
	}))
	return lines
}

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	r := newRig(t)
	for i := range 30 {
		r.write("file", fmt.Sprint(i%10))
		require.NoError(t, os.Chtimes(r.at("file"), time.Unix(1, 0), time.Unix(1, 0)))
		saved, err := r.shelf.Load(t.Context(), run.Tenant, r.save())
		require.NoError(t, err)
		var content strings.Builder
		require.NoError(t, saved.Reader().Copy(t.Context(), &content, saved.Entry("upper/files/file")))
		require.Equal(t, fmt.Sprint(i%10), content.String())
	}
}

func TestASparseFileStaysSparse(t *testing.T) {
	const size = 1 << 40
	r := newRig(t)
	file, err := os.Create(r.at("sparse"))
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("middle"), size/2)
	require.NoError(t, err)
	require.NoError(t, file.Truncate(size))

	restored, err := os.Open(r.restore(heir, r.save()).at("sparse"))
	require.NoError(t, err)
	defer restored.Close()
	var stat unix.Stat_t
	require.NoError(t, unix.Fstat(int(restored.Fd()), &stat))
	assert.EqualValues(t, size, stat.Size)
	assert.Less(t, stat.Blocks, int64(1<<12))
	middle := make([]byte, 8)
	_, err = restored.ReadAt(middle, size/2-1)
	require.NoError(t, err)
	assert.Equal(t, "\x00middle\x00", string(middle))
}

func TestATreeThatIsTooDeepIsRefused(t *testing.T) {
	r := newRig(t)
	root, err := os.OpenRoot(r.at(""))
	require.NoError(t, err)
	defer root.Close()
	require.NoError(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", 99)+"/", 42), 0o755))
	_, err = r.Save(t.Context())
	require.ErrorAs(t, err, new(checkpoint.LimitError))
	assert.ErrorContains(t, err, "longer than 4095 bytes")
}

func TestALostRecordOfTheLastSaveCostsOnlyTime(t *testing.T) {
	for name, lose := range map[string]func(r *rig, stamps string, size int64) error{
		"a torn log":         func(_ *rig, stamps string, size int64) error { return os.Truncate(stamps, size-1) },
		"no log":             func(_ *rig, stamps string, _ int64) error { return os.Remove(stamps) },
		"purged checkpoints": func(r *rig, _ string, _ int64) error { return r.shelf.Release(r.t.Context(), run.Tenant, run.Name) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for _, content := range []string{"1", "2"} {
				r.write("file", content)
				r.save()
			}
			stamps, err := os.Stat(filepath.Join(r.Path, "stamps"))
			require.NoError(t, err)
			require.NoError(t, lose(r, filepath.Join(r.Path, "stamps"), stamps.Size()))
			r.reopen(run)
			state := r.save()
			assert.Equal(t, r.look(), r.restore(heir, state).look())
			r.reopen(run)
			assert.Equal(t, state, r.save())
		})
	}
}

func TestASaveAmidChangesFollowsNoLink(t *testing.T) {
	r, outside := newRig(t), t.TempDir()
	require.NoError(t, os.WriteFile(outside+"/private", []byte("private"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	var commands sync.WaitGroup
	defer commands.Wait()
	defer stop()
	commands.Go(func() {
		for name := r.at("shifty"); ctx.Err() == nil; {
			for _, become := range []func() error{
				func() error { return os.MkdirAll(name+"/below", 0o755) },
				func() error { return os.Symlink(outside, name) },
				func() error { return os.WriteFile(name, []byte("plain"), 0o644) },
				func() error { return os.Symlink(outside+"/private", name) },
				func() error { return unix.Mkfifo(name, 0o644) },
			} {
				assert.NoError(t, become())
				assert.NoError(t, os.RemoveAll(name))
			}
		}
	})
	for range 40 {
		saved, err := r.shelf.Load(t.Context(), run.Tenant, r.save())
		require.NoError(t, err)
		for _, e := range saved.Entries() {
			require.NotContains(t, e.Path, "private")
			require.NotEqualValues(t, len("private"), e.Size)
		}
	}
}
