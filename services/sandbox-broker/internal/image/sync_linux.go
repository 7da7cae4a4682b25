package image

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncAll makes all that is below a folder survive power loss.
func syncAll(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd())))
}
