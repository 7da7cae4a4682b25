package natsd

import (
	"fmt"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/internal/units"
)

// reserve is the space kept for runs that have already started.
const reserve = 32 * units.MiB

// CheckRoom refuses new work on a disk that is nearly full.
func (s *Server) CheckRoom() error {
	var disk unix.Statfs_t
	if err := unix.Statfs(s.dir, &disk); err != nil {
		return fmt.Errorf("measuring the disk: %w", err)
	}
	if free := units.Size(disk.Bavail) * units.Size(disk.Bsize); free < reserve {
		return status.Errorf(codes.ResourceExhausted, "the server's disk is full: it has %s free, and new work needs %s", free, reserve)
	}
	return nil
}
