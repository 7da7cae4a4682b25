package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

const (
	// mostLooks is how often a name that keeps changing its type is looked at before it is left out.
	mostLooks = 4
	// worthWaiting is the size from which waiting a tick is quicker than reading a file twice.
	worthWaiting = 4 << 20
)

// errReplaced means that a name no longer stands for what it did a moment ago.
var errReplaced = errors.New("it was replaced")

type inode struct{ device, number uint64 }

// scan describes a folder to a draft, and syncs what has changed. Commands may be running, so it
// goes from one descriptor to the next, follows no link, and opens nothing in a way that can block.
type scan struct {
	*history
	ctx   context.Context
	draft *checkpoint.Draft
	root  *os.File
	// seen has the stamps of what was read.
	seen map[string]stamp
	// links has the first path of each file that has several.
	links          map[inode]string
	listed, synced int
}

func (s *scan) visitAll(dir *os.File, prefix string, names []string) error {
	fd := int(dir.Fd())
	for _, name := range names {
		err := errReplaced
		for look := 0; look < mostLooks && errors.Is(err, errReplaced); look++ {
			err = s.visit(fd, name, prefix+name)
		}
		if err != nil && !errors.Is(err, errReplaced) {
			return err
		}
	}
	return s.ctx.Err()
}

func (s *scan) visit(dir int, name, path string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return failure(path, err)
	}
	kind, ok := kindOf(&stat)
	if !ok {
		return nil
	}
	before := s.chain.Entry(path)
	same := before != nil && before.Kind == kind && s.stamps.stamps[path] == stampOf(&stat)
	if kind == checkpoint.Folder {
		return s.folder(dir, name, path, &stat, same)
	}
	// Overlayfs links whiteouts to each other only to save inodes.
	node, linked := inode{uint64(stat.Dev), stat.Ino}, stat.Nlink > 1 && kind != checkpoint.Whiteout //nolint:unconvert // Dev is narrower on macOS.
	if first, ok := s.links[node]; ok && linked {
		return s.draft.Put(checkpoint.Entry{Path: path, Kind: checkpoint.HardLink, Target: first}, nil)
	}
	var err error
	switch {
	case same:
		err = s.draft.Keep(path)
	case kind == checkpoint.File:
		err = s.file(dir, name, path, &stat)
	default:
		err = s.special(dir, name, path, &stat)
	}
	if err == nil && linked {
		s.links[node] = path
	}
	return err
}

func (s *scan) folder(parent int, name, path string, stat *unix.Stat_t, same bool) error {
	dir, giveBack, err := borrow(parent, name, stat)
	if err != nil {
		return failure(path, err)
	}
	defer dir.Close()
	defer giveBack()
	if same {
		err = s.draft.Keep(path)
	} else {
		err = s.put(dir, path, stat, nil)
	}
	if err != nil {
		return err
	}
	var names []string
	for {
		batch, err := dir.Readdirnames(4096)
		if names, s.listed = append(names, batch...), s.listed+len(batch); s.listed > checkpoint.MostEntries {
			return checkpoint.ErrTooManyEntries
		}
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
			slices.Sort(names)
			return s.visitAll(dir, path+"/", names)
		} else if err != nil {
			return fmt.Errorf("listing %.200q: %w", path, err)
		}
	}
}

func (s *scan) file(dir int, name, path string, stat *unix.Stat_t) error {
	file, giveBack, err := borrow(dir, name, stat)
	if err != nil {
		return failure(path, err)
	}
	defer file.Close()
	return s.put(file, path, stat, giveBack)
}

// put reads an open file or folder. A file gives its mode back first, since that changes its stamp.
func (s *scan) put(file *os.File, path string, stat *unix.Stat_t, giveBack func()) error {
	s.note(path, stat)
	attributes, err := readAttributes(int(file.Fd()))
	if giveBack != nil {
		giveBack()
		if stat.Size >= worthWaiting && unix.Fstat(int(file.Fd()), stat) == nil {
			outwait(changedAt(stat))
			s.note(path, stat)
		}
	}
	if err == nil {
		err = s.sync(file)
	}
	if err != nil {
		return fmt.Errorf("saving %.200q: %w", path, err)
	}
	e := describe(path, stat)
	e.Attributes = attributes
	return s.draft.Put(e, &sparseFile{file: file, size: stat.Size})
}

func (s *scan) special(dir int, name, path string, stat *unix.Stat_t) error {
	s.note(path, stat)
	e := describe(path, stat)
	if e.Kind == checkpoint.Symlink {
		target := make([]byte, checkpoint.LongestPath+1)
		length, err := unix.Readlinkat(dir, name, target)
		if err != nil {
			return failure(path, err)
		}
		e.Target = string(target[:length])
	}
	return s.draft.Put(e, nil)
}

// note keeps the stamp of what is about to be read, unless a change from now on could leave it as it is.
func (s *scan) note(path string, stat *unix.Stat_t) {
	s.seen[path] = stamp{}
	if time.Since(changedAt(stat)) >= tick {
		s.seen[path] = stampOf(stat)
	}
}

// sync comes before a file is read, because only then does a write through mmap change its stamp again.
func (s *scan) sync(file *os.File) error {
	switch s.synced++; {
	case s.synced < mostChanges:
		return file.Sync()
	case s.synced == mostChanges:
		return syncFileSystem(s.root)
	}
	return nil
}

// outwait returns when a change can no longer get this time stamp, or after a tick.
func outwait(changed time.Time) {
	time.Sleep(min(tick, time.Until(changed.Add(tick))))
}

func failure(path string, err error) error {
	for _, race := range []error{unix.ENOENT, unix.ELOOP, unix.ENOTDIR, unix.ENXIO, unix.EINVAL, errReplaced} {
		if errors.Is(err, race) {
			return errReplaced
		}
	}
	return fmt.Errorf("saving %.200q: %w", path, err)
}
