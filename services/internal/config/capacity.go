package config

import (
	"github.com/runmesh/runmesh/internal/units"
)

// Capacity is how much one process of a service takes on, from all tenants together.
type Capacity struct {
	// Calls bounds those in progress, and Watches the ones that last as long as a run or a worker does.
	Calls   int64 `yaml:"calls" min:"1"`
	Watches int64 `yaml:"watches" min:"1"`
	// RequestBytes bounds the large requests that those calls hold.
	RequestBytes units.Size `yaml:"request_bytes"`
	// ActiveRuns bounds the runs that a scheduler works on. One that only waits does not count.
	ActiveRuns int64 `yaml:"active_runs" min:"1"`
}

func defaultCapacity() Capacity {
	return Capacity{Calls: 2000, Watches: 25_000, RequestBytes: 512 * units.MiB, ActiveRuns: 5000}
}
