package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Restore makes a sandbox's folder from a checkpoint, in place of any that it has, and holds the
// checkpoint for its owner. Until all of it is on the disk, the sandbox does not exist. With no
// checkpoint, it is Create.
func (s *Store) Restore(ctx context.Context, id driver.ID, from string) (*Folder, error) {
	if from == "" {
		return s.Create(id)
	} else if s.Checkpoints == nil {
		return nil, errNoStore
	}
	chain, err := s.Checkpoints.Chain(ctx, s.Name, id, from)
	if err != nil {
		return nil, err
	}
	f := s.folder(id)
	f.history = &history{chain: chain, stamps: newStamps(f.Path)}
	if err := f.restore(ctx); err != nil {
		return nil, errors.Join(err, s.Destroy(ctx, id))
	}
	return f, nil
}

func (f *Folder) restore(ctx context.Context) error {
	if err := f.renew(); err != nil {
		return err
	}
	root, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	saved := f.history.chain.Checkpoint
	r := &restorer{Folder: f, root: int(root.Fd()), saved: saved, content: saved.Reader(), stamps: map[string]stamp{}}
	entries := saved.Entries()
	for _, e := range entries {
		if err := cmp.Or(ctx.Err(), r.make(ctx, e)); err != nil {
			return fmt.Errorf("restoring %.200q: %w", e.Path, err)
		}
	}
	// A folder comes after its content, which its mode may shut away and which changes its time.
	for _, e := range slices.Backward(entries) {
		if err := r.finish(e); err != nil {
			return fmt.Errorf("restoring %.200q: %w", e.Path, err)
		}
	}
	finished := time.Now()
	if err := cmp.Or(f.history.stamps.record(saved, r.stamps), f.Sync(ctx, time.Time{})); err != nil {
		return err
	}
	// The stamps hold only if no command can change a file within their tick.
	outwait(finished)
	f.history.began = time.Now()
	if err := f.Complete(); err != nil {
		return err
	}
	return f.syncMarker(root)
}

// syncMarker makes it durable that the folder is complete.
func (f *Folder) syncMarker(root *os.File) error {
	dir, err := openAt(int(root.Fd()), path.Dir(Attachments))
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close(), root.Sync())
}

// restorer fills a new folder that nobody else is using. It makes each entry directly in a folder
// that it has made, and replaces nothing, so no path that it uses can pass through a link.
type restorer struct {
	*Folder
	root    int
	saved   *checkpoint.Checkpoint
	content *checkpoint.Reader
	stamps  map[string]stamp
}

func (r *restorer) make(ctx context.Context, e *checkpoint.Entry) error {
	if slices.Contains(r.store.Kept, e.Path) {
		if err := r.mkdirAll(path.Dir(e.Path)); err != nil {
			return err
		}
	} else if parent := r.saved.Entry(path.Dir(e.Path)); parent == nil || parent.Kind != checkpoint.Folder {
		return fmt.Errorf("%w: it is in none of the sandbox's folders", checkpoint.ErrDamaged)
	}
	switch e.Kind {
	case checkpoint.Folder:
		if err := unix.Mkdirat(r.root, e.Path, 0o700); err != nil || e.Attributes == nil {
			return err
		}
		return r.fill(ctx, e, unix.O_RDONLY)
	case checkpoint.File:
		return r.fill(ctx, e, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	case checkpoint.Symlink:
		return unix.Symlinkat(e.Target, r.root, e.Path)
	case checkpoint.FIFO:
		return r.mknod(e.Path, unix.S_IFIFO)
	case checkpoint.Whiteout:
		return r.mknod(e.Path, unix.S_IFCHR)
	case checkpoint.HardLink:
		if r.saved.Entry(e.Target) != nil && checkpoint.ComparePaths(e.Target, e.Path) < 0 {
			return unix.Linkat(r.root, e.Target, r.root, e.Path, 0)
		}
		return fmt.Errorf("%w: it is a link to %.200q, which is not among the files", checkpoint.ErrDamaged, e.Target)
	}
	return fmt.Errorf("%w: it is of the unknown kind %d", checkpoint.ErrDamaged, e.Kind)
}

func (r *restorer) fill(ctx context.Context, e *checkpoint.Entry, flags int) error {
	fd, err := unix.Openat(r.root, e.Path, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.Path)
	defer file.Close()
	for name, value := range e.Attributes {
		if !savedAttribute(name) {
			return fmt.Errorf("%w: no sandbox has the attribute %.100q", checkpoint.ErrDamaged, name)
		}
		if err := unix.Fsetxattr(fd, name, []byte(value), 0); err != nil {
			return fmt.Errorf("setting the attribute %.100q: %w", name, err)
		}
	}
	if e.Kind == checkpoint.Folder {
		return nil
	}
	return cmp.Or(r.content.CopySparse(ctx, file, e), file.Truncate(e.Size), file.Close())
}

// finish gives an entry its owner, then its mode, which a change of owner would cut, and its time.
func (r *restorer) finish(e *checkpoint.Entry) error {
	if e.Kind == checkpoint.HardLink {
		return nil
	}
	if owner := r.store.Owner; owner != 0 {
		if err := unix.Fchownat(r.root, e.Path, owner, owner, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
	}
	if e.Kind != checkpoint.Symlink {
		if err := unix.Fchmodat(r.root, e.Path, e.Mode&permissions, 0); err != nil {
			return err
		}
	}
	if e.Kind != checkpoint.Whiteout {
		modified := unix.Timespec{Sec: e.Modified.Unix(), Nsec: int64(e.Modified.Nanosecond())}
		if err := unix.UtimesNanoAt(r.root, e.Path, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
	}
	var stat unix.Stat_t
	err := unix.Fstatat(r.root, e.Path, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && !changedAt(&stat).After(time.Now()) {
		r.stamps[e.Path] = stampOf(&stat)
	}
	return err
}
