package guest

import (
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// The attributes of a mount.
const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
)

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

func mountMemory(target, mode string) error {
	return mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode="+mode)
}

// mountOverlay mounts one of Layers over lower ones. It is volatile because the broker syncs the
// layer itself, and overlayfs would sync the host's whole file system each time a sandbox stops.
func mountOverlay(target, layer string, lower ...string) error {
	options := fmt.Sprintf("lowerdir=%s,upperdir=upper/%s,workdir=work/%[2]s,userxattr,volatile", strings.Join(lower, ":"), layer)
	if err := mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	// When overlayfs cannot use its work folder, it mounts read-only and reports success.
	var mounted unix.Statfs_t
	if err := unix.Statfs(target, &mounted); err != nil {
		return err
	}
	if mounted.Flags&unix.ST_RDONLY != 0 {
		return unix.EROFS
	}
	return nil
}

func bind(source, target string, attributes uint64) error {
	if err := mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	return restrict(target, attributes)
}

// restrict adds attributes to a mount and to all mounts below it.
func restrict(target string, attributes uint64) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
		return &fs.PathError{Op: "mount_setattr", Path: target, Err: err}
	}
	return nil
}
