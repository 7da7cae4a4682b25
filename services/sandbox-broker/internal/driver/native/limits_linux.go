package native

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/cgroup"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/tree"
)

// RemoveLeftovers removes the cgroups and the spares that a crashed broker with the same folder left.
func (d Driver) RemoveLeftovers() error {
	return errors.Join(cgroup.Self.RemoveAll(d.Dir), tree.Tree(d.Dir).RemoveAll(poolFolder))
}

// joinGroup gives a sandbox its cgroups, which are none if it has no limits, or else stops it.
func (s *sandbox) joinGroup(d Driver, limits driver.Limits) (driver.Sandbox, error) {
	var err error
	s.mu.Lock()
	if s.gone {
		err = driver.ErrStopped
	} else {
		s.group, err = cgroup.Self.NewGroup(d.Dir, limits)
	}
	s.mu.Unlock()
	if err == nil {
		return s, nil
	}
	s.Stop()
	if refusal, ok := errors.AsType[*cgroup.Refusal](err); ok {
		return nil, &UnavailableError{Cause: refusal.Cause, Fix: refusal.Fix}
	}
	return nil, err
}

// leaveGroup follows the guest's end.
func (s *sandbox) leaveGroup(d Driver) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gone = true; s.group == nil {
		return
	}
	if err := s.group.Remove(); err != nil {
		d.log.Warn("a sandbox's cgroup stays until the broker's next start", "error", err)
	}
}

// nameLimit runs a command, and puts its failure down to a limit that was hit meanwhile. A script
// that succeeds all the same has coped, or was not the one that hit it.
func (s *sandbox) nameLimit(run func() (int, error)) (int, error) {
	before := s.group.Hits()
	code, err := run()
	if err != nil || code == 0 {
		return code, err
	}
	var causes []string
	limits := s.group.Limits
	memory, pids := s.group.HitSince(before)
	if memory {
		causes = append(causes, fmt.Sprintf("ran out of memory (sandbox.memory is %s) and a process was killed", units.Size(limits.Memory)))
		if s.freeSharedMemory() {
			causes = append(causes, "lost the files in /dev/shm, which held most of that memory")
		}
	}
	if pids {
		causes = append(causes, fmt.Sprintf("ran out of processes (sandbox.pids is %d, and threads count)", limits.Pids))
	}
	if causes == nil {
		return code, err
	}
	return code, driver.ExhaustedError(fmt.Sprintf(
		"the command exited with code %d after the sandbox %s; raise the limit, or use less", code, strings.Join(causes, ", and ")))
}

// freeSharedMemory deletes the files in /dev/shm if they leave so little room that every later
// command could be killed too, even one that came to delete them.
func (s *sandbox) freeSharedMemory() (freed bool) {
	const dir = "/dev/shm"
	if s.group.SharedMemory() < s.group.Limits.Memory/4*3 {
		return false
	}
	files, _ := s.ListFiles(s.life, dir)
	for _, file := range files {
		freed = s.RemoveAll(s.life, path.Join(dir, file.Path)) == nil || freed
	}
	return freed
}
