package folder_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
)

// edit makes one random change. Most of the names are taken, so that many edits fail, harmlessly.
func (r *rig) edit(random *rand.Rand) {
	names := []string{"a", "a.b", "a-", "b", " \n*"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\xfe")
	}
	pick := func() string {
		path := r.at(names[random.IntN(len(names))])
		for info, err := os.Lstat(path); err == nil && info.IsDir() && random.IntN(4) > 0; info, err = os.Lstat(path) {
			path = filepath.Join(path, names[random.IntN(len(names))])
		}
		return path
	}
	path, data := pick(), make([]byte, random.IntN(1<<random.IntN(19)))
	_, _ = rand.NewChaCha8([32]byte{byte(random.Int())}).Read(data)
	switch random.IntN(14) {
	case 0, 1, 2, 3:
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0o644); err == nil {
			_, _ = file.WriteAt(data, random.Int64N(1<<random.IntN(20)))
			_ = file.Close()
		}
	case 4, 5:
		_ = os.Mkdir(path, 0o755)
	case 6:
		_ = os.RemoveAll(path)
	case 7:
		_ = unix.Rename(path, pick())
	case 8:
		_ = os.Link(path, pick())
	case 9:
		_ = os.Symlink("nowhere/"+names[random.IntN(len(names))], path)
	case 10:
		_ = unix.Mkfifo(path, 0o600)
	case 11:
		_ = unix.Chmod(path, 0o700|random.Uint32N(0o10000))
	case 12:
		_ = os.Chtimes(path, time.Time{}, time.Unix(random.Int64N(1<<32)-1<<30, random.Int64N(1e9)))
	case 13:
		_ = unix.Lsetxattr(path, "user.mark", data[:min(len(data), 8)], 0)
	}
}

func TestRandomEditsComeBackFromEveryCheckpoint(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, random, looks := newRig(t), rand.New(rand.NewPCG(seed, 0)), map[string][]string{}
			for range 20 {
				for range random.IntN(25) {
					r.edit(random)
				}
				state := r.save()
				looks[state] = r.look()
				switch random.IntN(4) {
				case 0:
					r.reopen(run)
				case 1:
					r = r.restore(run, state)
				}
				require.Equal(t, state, r.save())
			}
			for state, look := range looks {
				require.Equal(t, look, r.restore(heir, state).look())
			}
		})
	}
}

func TestARestoreStaysInItsFolder(t *testing.T) {
	r, outside := newRig(t), t.TempDir()
	require.NoError(t, os.WriteFile(outside+"/private", nil, 0o600))
	const top = "upper/files"
	for name, bad := range map[string]checkpoint.Entry{
		"below a link":          {Path: top + "/link/new", Kind: checkpoint.File},
		"beside the files":      {Path: "stamps", Kind: checkpoint.File},
		"among the attachments": {Path: folder.Attachments, Kind: checkpoint.Folder},
		"a link through a link": {Path: top + "/twin", Kind: checkpoint.HardLink, Target: top + "/link/private"},
		"a link to the outside": {Path: top + "/twin", Kind: checkpoint.HardLink, Target: outside + "/private"},
		"a capability":          {Path: top + "/file", Kind: checkpoint.File, Attributes: map[string]string{"security.capability": ""}},
	} {
		chain, err := r.shelf.Chain(t.Context(), "test", run, "")
		require.NoError(t, err)
		require.NoError(t, chain.Save(t.Context(), func(d *checkpoint.Draft) error {
			require.NoError(t, d.Put(checkpoint.Entry{Path: top, Kind: checkpoint.Folder, Mode: 0o755}, nil))
			require.NoError(t, d.Put(checkpoint.Entry{Path: top + "/link", Kind: checkpoint.Symlink, Target: outside}, nil))
			return d.Put(bad, strings.NewReader(""))
		}))
		_, err = r.store.Restore(t.Context(), heir, chain.ID)
		assert.ErrorIs(t, err, checkpoint.ErrDamaged, name)
		assert.NoFileExists(t, outside+"/new")
		assert.NoDirExists(t, filepath.Join(r.store.Dir, heir.Tenant, heir.Name))
	}
}

func TestAHalfRestoredSandboxDoesNotExist(t *testing.T) {
	r := newRig(t)
	r.write("file", "saved")
	state := r.save()
	// The attachments' folder is what a restore makes last.
	interrupt := func() { require.NoError(t, os.Remove(filepath.Join(r.restore(heir, state).Path, folder.Attachments))) }

	interrupt()
	_, err := r.store.Open(heir)
	require.ErrorIs(t, err, driver.ErrNotFound)
	assert.Equal(t, "saved", r.restore(heir, state).read("file"))
	interrupt()
	assert.NoFileExists(t, r.restore(heir, "").at("file"))
}
