package folder

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// With less than either of these free, a write is taken to have failed for want of room.
const (
	leastBytes  = 1 << 20
	leastInodes = 64
)

// CheckRoom implements driver.Driver. A disk that cannot be measured is not taken to be full.
func (s *Store) CheckRoom(extra int64) error {
	var disk unix.Statfs_t
	// A disk can be too full for Dir to be made.
	dir := s.Dir
	for unix.Statfs(dir, &disk) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	if disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < uint64(leastBytes+extra) || disk.Files > 0 && disk.Ffree < leastInodes {
		return fmt.Errorf("%s: %w", s.Dir, unix.ENOSPC)
	}
	return nil
}
