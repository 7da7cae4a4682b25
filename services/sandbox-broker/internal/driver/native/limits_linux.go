package native

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/cgroup"
)

// RemoveLeftovers removes the cgroups that a crashed broker with the same folder left. It must come
// before the first sandbox starts.
func (d Driver) RemoveLeftovers() error {
	return cgroup.Self.RemoveAll(d.Dir)
}

// newGroup makes the cgroups of one sandbox, which are none if it has no limits.
func (d Driver) newGroup(limits driver.Limits) (*cgroup.Group, error) {
	group, err := cgroup.Self.NewGroup(d.Dir, limits)
	if refusal, ok := errors.AsType[*cgroup.Refusal](err); ok {
		return nil, &UnavailableError{Cause: refusal.Cause, Fix: refusal.Fix}
	}
	return group, err
}

func (d Driver) removeGroup(group *cgroup.Group) {
	if err := group.Remove(); err != nil {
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
	after, limits := s.group.Hits(), s.group.Limits
	if after.Memory > before.Memory {
		causes = append(causes, fmt.Sprintf("ran out of memory (sandbox.memory is %s) and a process was killed", units.Size(limits.Memory)))
		if s.freeSharedMemory() {
			causes = append(causes, "lost the files in /dev/shm, which held most of that memory")
		}
	}
	if after.Pids > before.Pids {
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
