package docker

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// hitsScript reads the container's own cgroup, of either version, and starts no process. The daemon
// tells only whether memory has ever run out.
const hitsScript = `memory=0 pids=0
for file in memory.events memory/memory.oom_control pids.events pids/pids.events; do
	while read -r key count; do
		case $file:$key in
			memory*:oom_kill) memory=$count ;;
			pids*:max) pids=$count ;;
		esac
	done < /sys/fs/cgroup/$file
done
echo $memory $pids`

// hits counts the times that a container has met its limits.
type hits struct{ memory, pids int }

func (m *machine) hits(ctx context.Context) (h hits, err error) {
	said, err := m.run(ctx, hitsScript)
	if err == nil {
		_, err = fmt.Sscan(said, &h.memory, &h.pids)
	}
	return h, err
}

// Watch returns a function that puts a command's failure down to a limit that was hit meanwhile.
func (m *machine) Watch(ctx context.Context) func(context.Context, int) error {
	if m.limits.Memory == 0 && m.limits.Pids == 0 {
		return func(context.Context, int) error { return nil }
	}
	before, unknown := m.hits(ctx)
	return func(ctx context.Context, code int) error {
		after, err := m.hits(ctx)
		if unknown != nil || err != nil {
			return nil
		}
		var causes []string
		if after.memory > before.memory && m.limits.Memory > 0 {
			causes = append(causes, m.outOfMemory()+" and a process was killed")
		}
		if after.pids > before.pids && m.limits.Pids > 0 {
			causes = append(causes, fmt.Sprintf("ran out of processes (sandbox.pids is %d, and threads count)", m.limits.Pids))
		}
		if causes == nil {
			return nil
		}
		end := "ended"
		if code > 0 {
			end = fmt.Sprint("exited with code ", code)
		}
		return driver.ExhaustedError(fmt.Sprintf("the command %s after the sandbox %s; raise the limit, or use less", end, strings.Join(causes, ", and ")))
	}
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
