package guest

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// leastCost is what any file counts as, so that the limit bounds their number too.
const leastCost = 4 << 10

// openLayers keeps a view of Layers for after the pivot. It is a mount of its own, above which no
// path leads. The broker cannot measure from outside: a command can shut it out of a folder.
func (s *Setup) openLayers() (err error) {
	if s.Disk > 0 {
		s.layers, err = unix.OpenTree(unix.AT_FDCWD, path.Dir(Layers[0]), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	}
	return os.NewSyscallError("open_tree", err)
}

// usage adds up files while commands change them.
type usage struct {
	bytes int64
	// counted has the files that can be met twice, by device and inode.
	counted map[[2]uint64]bool
}

func measure(layers int) (int64, error) {
	u := &usage{counted: map[[2]uint64]bool{}}
	err := cmp.Or(u.addBelow(layers, "."), u.addBelow(unix.AT_FDCWD, commands))
	u.addDeleted()
	return u.bytes, err
}

func (u *usage) add(stat *unix.Stat_t) {
	if stat.Nlink != 1 && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		file := [2]uint64{stat.Dev, stat.Ino}
		if u.counted[file] {
			return
		}
		u.counted[file] = true
	}
	u.bytes += max(stat.Blocks*512, leastCost)
}

func (u *usage) addBelow(parent int, name string) error {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err != nil {
		return os.NewSyscallError("openat", err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			var stat unix.Stat_t
			if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			if u.add(&stat); stat.Mode&unix.S_IFMT != unix.S_IFDIR {
				continue
			}
			if err := u.addBelow(fd, name); err != nil {
				return err
			}
		}
	}
}

// addDeleted counts the files that have no name and are still open, as temporary files often are.
func (u *usage) addDeleted() {
	links, _ := fs.Glob(os.DirFS("/"), "proc/[0-9]*/fd/*")
	for _, link := range links {
		var stat unix.Stat_t
		var system unix.Statfs_t
		if unix.Stat("/"+link, &stat) == nil && stat.Nlink == 0 && stat.Mode&unix.S_IFMT == unix.S_IFREG &&
			unix.Statfs("/"+link, &system) == nil && system.Type != unix.TMPFS_MAGIC {
			u.add(&stat)
		}
	}
}
