//go:build !linux

package folder

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem ends with a file's sync, which on macOS is what empties the drive's own cache.
func syncFileSystem(dir *os.File) error {
	if err := unix.Sync(); err != nil {
		return os.NewSyscallError("sync", err)
	}
	return dir.Sync()
}
