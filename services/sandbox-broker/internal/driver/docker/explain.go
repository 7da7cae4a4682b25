package docker

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// hits counts the times that a container has met its limits.
type hits struct{ memory, pids int }

// countHits returns shell that reads the container's own cgroup, of either version, with no new
// process. The daemon tells only whether memory has ever run out.
func (m *machine) countHits() string {
	if m.limits.Memory == 0 && m.limits.Pids == 0 {
		return ""
	}
	return `for runmesh_file in memory.events memory/memory.oom_control pids.events pids/pids.events; do
		while read -r runmesh_key runmesh_count; do
			case $runmesh_file:$runmesh_key in
				memory*:oom_kill) runmesh_memory=$runmesh_count;;
				pids*:max) runmesh_pids=$runmesh_count;;
			esac
		done 2>/dev/null </sys/fs/cgroup/$runmesh_file
	done; `
}

// explain puts a program's failure down to a limit that was hit meanwhile, or to the container's end.
func (m *machine) explain(ctx context.Context, code int, before hits) error {
	const killed = 128 + 9
	if m.countHits() == "" && code != killed {
		return nil
	}
	probe, err := m.run(ctx, "true")
	if err != nil {
		return m.unlessStopped(ctx, nil)
	}
	var causes []string
	if probe.before.memory > before.memory {
		causes = append(causes, m.outOfMemory()+" and a process was killed")
	}
	if probe.before.pids > before.pids {
		causes = append(causes, fmt.Sprintf("ran out of processes (sandbox.pids is %d, and threads count)", m.limits.Pids))
	}
	if causes == nil {
		return nil
	}
	return driver.ExhaustedError(fmt.Sprintf(
		"the command exited with code %d after the sandbox %s; raise the limit, or use less", code, strings.Join(causes, ", and ")))
}

func (m *machine) outOfMemory() string {
	return fmt.Sprintf("ran out of memory (sandbox.memory is %s)", units.Size(m.limits.Memory))
}

// unlessStopped returns err, or else why the container no longer runs.
func (m *machine) unlessStopped(ctx context.Context, err error) error {
	state, unknown := m.state(ctx)
	switch {
	case unknown != nil || state.Running:
		return cmp.Or(ctx.Err(), err)
	case state.OOMKilled && m.limits.Memory > 0:
		return driver.ExhaustedError(fmt.Sprintf("the sandbox %s and was stopped; raise the limit, or use less", m.outOfMemory()))
	}
	return driver.ErrStopped
}
