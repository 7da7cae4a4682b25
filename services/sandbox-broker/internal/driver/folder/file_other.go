//go:build !linux

package folder

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

func chmodAt(dir int, name string, _ *unix.Stat_t, mode uint32) error {
	return unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

// mknod makes FIFOs alone, since only Linux's sandboxes have whiteouts.
func (r *restorer) mknod(path string, kind uint32) error {
	if kind != unix.S_IFIFO {
		return unix.ENOTSUP
	}
	return unix.Mkfifo(filepath.Join(r.Path, path), 0)
}
