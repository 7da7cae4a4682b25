package folder

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// mostChanges is how many files are synced one by one. Each costs the disk a flush, so past
	// this number one sync of the whole file system is likely to be quicker.
	mostChanges = 128
	// tick is how far a file's time stamp can lag behind the clock.
	tick = 20 * time.Millisecond
)

// errSyncAll means that syncing file by file is too slow or not possible.
var errSyncAll = errors.New("the whole file system must be synced")

// Sync implements driver.Sandbox. It looks for what changed and syncs that alone, because syncfs
// would also wait for all that other programs have written. It fails when the disk is full, since
// a script seldom notices a write that was cut short.
func (f *Folder) Sync(_ context.Context, since time.Time) error {
	return f.syncBut(f.store.scratch(), since)
}

func (f *Folder) syncBut(skip []string, since time.Time) error {
	dir, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := f.store.CheckRoom(0); err != nil {
		return err
	}

	found := changes{since: byWallClock(since), skip: skip}
	defer found.close()
	if since.IsZero() {
		err = found.addWayTo(f.Path)
	}
	if err != nil || found.search(dir, ".") != nil {
		return syncFileSystem(dir)
	}
	for _, file := range found.files {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// byWallClock returns the earliest time stamp that a change after since can have, even if the
// clock was set back in between.
func byWallClock(since time.Time) time.Time {
	if since.IsZero() {
		return since
	}
	stamp := since.Round(0)
	if reckoned := time.Now().Round(0).Add(-time.Since(since)); reckoned.Before(stamp) {
		stamp = reckoned
	}
	return stamp.Add(-tick)
}

func changedAt(stat *unix.Stat_t) time.Time {
	changed := time.Unix(stat.Ctim.Unix())
	if stat.Ctim.Nsec == 0 {
		// Some file systems count in steps of up to two seconds.
		return changed.Add(2 * time.Second)
	}
	return changed
}

// changes collects the open files and folders that have changed. Commands may be running, so it
// goes from one descriptor to the next and follows no link.
type changes struct {
	since time.Time
	skip  []string
	files []*os.File
}

func (c *changes) search(dir *os.File, at string) error {
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := c.visit(int(dir.Fd()), name, path.Join(at, name)); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

func (c *changes) visit(dir int, name, at string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	kind := stat.Mode & unix.S_IFMT
	if kind != unix.S_IFREG && kind != unix.S_IFDIR || slices.Contains(c.skip, at) {
		return nil
	}
	if !changedAt(&stat).Before(c.since) {
		if err := c.add(dir, name); err != nil {
			return err
		}
	}
	if kind == unix.S_IFREG {
		return nil
	}
	below, err := openAt(dir, name)
	if err != nil {
		return err
	}
	defer below.Close()
	return c.search(below, at)
}

// addWayTo adds a folder and those above it that we may have made an entry in, since a new sandbox
// is lost with any entry on the way to it.
func (c *changes) addWayTo(dir string) error {
	for ; dir != "/" && unix.Access(dir, unix.W_OK) == nil; dir = filepath.Dir(dir) {
		if err := c.add(unix.AT_FDCWD, dir+"/."); err != nil {
			return err
		}
	}
	return nil
}

func (c *changes) add(dir int, name string) error {
	if len(c.files) == mostChanges {
		return errSyncAll
	}
	file, err := openAt(dir, name)
	if err == nil {
		c.files = append(c.files, file)
	}
	return err
}

func (c *changes) close() {
	for _, file := range c.files {
		_ = file.Close()
	}
}

func openAt(dir int, name string) (*os.File, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
