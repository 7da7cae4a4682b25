package folder

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

const permissions = 0o7777

func modeOf(stat *unix.Stat_t) uint32 {
	return uint32(stat.Mode) & permissions //nolint:unconvert // Mode is narrower on macOS.
}

// kindOf is false for sockets and devices, which mean nothing on another host.
func kindOf(stat *unix.Stat_t) (kind checkpoint.Kind, ok bool) {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return checkpoint.File, true
	case unix.S_IFDIR:
		return checkpoint.Folder, true
	case unix.S_IFLNK:
		return checkpoint.Symlink, true
	case unix.S_IFIFO:
		return checkpoint.FIFO, true
	case unix.S_IFCHR:
		return checkpoint.Whiteout, stat.Rdev == 0
	}
	return kind, false
}

// describe leaves out the owner, who is whoever commands run as on the host that restores it.
func describe(path string, stat *unix.Stat_t) checkpoint.Entry {
	kind, _ := kindOf(stat)
	if kind == checkpoint.Whiteout {
		return checkpoint.Entry{Path: path, Kind: kind}
	}
	return checkpoint.Entry{Path: path, Kind: kind, Mode: modeOf(stat), Modified: time.Unix(stat.Mtim.Unix())}
}

// borrow opens the file or folder that stat describes, and brings stat up to date. One that its owner
// may not read is made readable until giveBack.
func borrow(dir int, name string, stat *unix.Stat_t) (file *os.File, giveBack func(), err error) {
	mode, needed := modeOf(stat), uint32(unix.S_IRUSR)
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		needed |= unix.S_IXUSR
	}
	lent := mode&needed != needed && os.Geteuid() != 0
	if lent {
		if err := chmodAt(dir, name, stat, mode|needed); err != nil {
			return nil, nil, err
		}
	}
	file, err = openAt(dir, name)
	if errors.Is(err, unix.EACCES) && unix.Fstatat(dir, name, stat, unix.AT_SYMLINK_NOFOLLOW) == nil && modeOf(stat)&needed != needed {
		return nil, nil, errReplaced
	} else if err != nil {
		return nil, nil, err
	}
	fd := int(file.Fd())
	var opened unix.Stat_t
	if unix.Fstat(fd, &opened) != nil || !sameFile(&opened, stat) {
		_ = file.Close()
		return nil, nil, errReplaced
	}
	if !lent {
		*stat = opened
	}
	return file, func() {
		// A mode that a command has set meanwhile stays.
		if lent && unix.Fstat(fd, &opened) == nil && modeOf(&opened) == mode|needed {
			_ = unix.Fchmod(fd, mode)
		}
	}, nil
}

func sameFile(a, b *unix.Stat_t) bool {
	return a.Ino == b.Ino && a.Mode&unix.S_IFMT == b.Mode&unix.S_IFMT
}

// savedAttribute is true of the attributes that commands can set, and of the marks by which
// overlayfs hides what is below. Its other marks tell of one mount on one host.
func savedAttribute(name string) bool {
	if mark, ok := strings.CutPrefix(name, "user.overlay."); ok {
		return mark == "opaque" || mark == "whiteout" || strings.HasPrefix(mark, "overlay.")
	}
	return strings.HasPrefix(name, "user.")
}

func readAttributes(fd int) (map[string]string, error) {
	size, err := unix.Flistxattr(fd, nil)
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil, nil
	}
	// Linux gives no more than this of either names or a value.
	buffer := make([]byte, 64<<10)
	if size, err = unix.Flistxattr(fd, buffer); err != nil {
		return nil, os.NewSyscallError("listxattr", err)
	}
	var attributes map[string]string
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if !savedAttribute(name) {
			continue
		}
		size, err := unix.Fgetxattr(fd, name, buffer)
		if errors.Is(err, unix.ENODATA) {
			continue
		} else if err != nil {
			return nil, os.NewSyscallError("getxattr", err)
		}
		if attributes == nil {
			attributes = map[string]string{}
		}
		attributes[name] = string(buffer[:size])
	}
	return attributes, nil
}

// sparseFile implements checkpoint.Sparse. It stops at the size that the file had, however fast that grows.
type sparseFile struct {
	file *os.File
	size int64
	// end is where the data that offset is in ends.
	offset, end int64
}

func (f *sparseFile) Read(buffer []byte) (int, error) {
	if f.offset == f.end {
		return 0, io.EOF
	}
	n, err := f.file.ReadAt(buffer[:min(int64(len(buffer)), f.end-f.offset)], f.offset)
	if f.offset += int64(n); errors.Is(err, io.EOF) {
		f.size, f.end = f.offset, f.offset
	}
	return n, err
}

func (f *sparseFile) Skip() (hole int64, more bool, err error) {
	if f.offset == f.size {
		return 0, false, nil
	}
	start, end := f.offset, f.size
	if data, err := f.file.Seek(f.offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
		start = f.size
	} else if err == nil {
		start = min(data, f.size)
		if next, err := f.file.Seek(start, unix.SEEK_HOLE); err == nil && next > start {
			end = min(next, f.size)
		}
	}
	hole, f.offset, f.end = start-f.offset, start, end
	return hole, start < end, nil
}
