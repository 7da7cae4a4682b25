// Package sandboxlimit has the ranges of a sandbox's limits, for workflows and for direct use.
package sandboxlimit

import (
	"fmt"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
)

// Below LeastMemory or LeastDisk a shell may not start. The others are the bounds that Linux has.
const (
	LeastMemory = 4 * units.MiB
	LeastDisk   = units.MiB
	MostPids    = 1 << 22
	LeastCPUs   = 0.01
	MostCPUs    = 8192
)

// Check returns an error for a limit that is set and out of its range.
func Check(limits *sandboxv1.Limits) error {
	memory, disk, cpus := units.Size(limits.GetMemory()), units.Size(limits.GetDisk()), limits.GetCpus()
	switch {
	case memory != 0 && memory < LeastMemory:
		return fmt.Errorf("limits.memory must be at least %s, not %d bytes", LeastMemory, memory)
	case disk != 0 && disk < LeastDisk:
		return fmt.Errorf("limits.disk must be at least %s, not %d bytes", LeastDisk, disk)
	case limits.GetPids() > MostPids:
		return fmt.Errorf("limits.pids must be at most %d, not %d", MostPids, limits.GetPids())
	case cpus == 0 || cpus >= LeastCPUs && cpus <= MostCPUs:
		return nil
	default:
		return fmt.Errorf("limits.cpus must be from %g to %d, not %g", LeastCPUs, MostCPUs, cpus)
	}
}
