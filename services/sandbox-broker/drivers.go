package sandboxbroker

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/docker"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/e2b"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/local"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/vercel"
)

// openDrivers includes local even when it is turned off, since its old sandboxes must still be deleted.
func (b *service) openDrivers(ctx context.Context) (map[string]driver.Driver, error) {
	dir, err := filepath.Abs(filepath.Join(b.DataDir, "sandboxes"))
	if err != nil {
		return nil, err
	}
	mesh, settings := strings.ToLower(b.journal.ID()), b.Config.Sandboxes
	if b.journal.Restored() && !madeFor(dir, mesh) {
		// The same runs may have left files here that are newer than the backup.
		aside := dir + "-before-" + mesh
		if err := os.Rename(dir, aside); err != nil {
			return nil, err
		}
		b.Log.WarnContext(ctx, "the mesh was restored, so the sandboxes from before are set aside; delete them when nothing in them is needed", "folder", aside)
	}
	if b.foreign = !madeFor(dir, mesh); b.foreign {
		b.Log.WarnContext(ctx, "the sandboxes' folder was made with another NATS, so sandboxes of unknown runs are left alone; "+
			"check the address of NATS, or delete the folder", "folder", dir)
	}
	if settings.AllowLocal {
		b.Log.WarnContext(ctx, "NO ISOLATION: sandboxes.allow_local lets workflows run commands on this host with all of this user's rights", "driver", config.LocalDriver)
	}

	plain := local.New(filepath.Join(dir, config.LocalDriver))
	plain.Checkpoints = b.checkpoints
	b.native = new(native.Open(filepath.Join(dir, config.NativeDriver), b.Log, native.Options{
		Config: b.Config, Egress: b.guard, Files: b.files, Checkpoints: b.checkpoints,
	}))
	drivers := map[string]driver.Driver{config.NativeDriver: *b.native, config.LocalDriver: plain}
	var failures [3]error
	if settings.Docker != nil {
		drivers[config.DockerDriver], failures[0] = docker.New(settings.Docker, mesh, b.Log)
	}
	if settings.E2B != nil {
		drivers[config.E2BDriver], failures[1] = e2b.New(settings.E2B, mesh, b.Log)
	}
	if settings.Vercel != nil {
		drivers[config.VercelDriver], failures[2] = vercel.New(settings.Vercel, mesh, b.Log)
	}
	return drivers, cmp.Or(failures[:]...)
}

// madeFor reports whether a folder is a mesh's, and marks a new one so. The mark is a link, which is
// made whole or not at all.
func madeFor(dir, mesh string) bool {
	mark := filepath.Join(dir, "mesh")
	owner, err := os.Readlink(mark)
	if errors.Is(err, fs.ErrNotExist) {
		// A full disk must not keep the broker from starting, and the next start tries again.
		_ = cmp.Or(os.MkdirAll(dir, 0o700), os.Symlink(mesh, mark))
		return true
	}
	return owner == mesh
}
