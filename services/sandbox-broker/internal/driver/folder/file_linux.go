package folder

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// chmodAt changes the mode of the file that stat describes, and of no other that has taken its name.
func chmodAt(dir int, name string, stat *unix.Stat_t, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var opened unix.Stat_t
	if unix.Fstat(fd, &opened) != nil || !sameFile(&opened, stat) || opened.Mode != stat.Mode {
		return errReplaced
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

func (r *restorer) mknod(path string, kind uint32) error {
	return unix.Mknodat(r.root, path, kind, 0)
}
