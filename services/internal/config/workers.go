package config

import (
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Workers configures how calls are handed to workers.
type Workers struct {
	// HeartbeatTimeout is how long a worker may be silent or away before its calls count as cut off.
	HeartbeatTimeout units.Duration `yaml:"heartbeat_timeout"`
}

func defaultWorkers() Workers {
	return Workers{HeartbeatTimeout: units.Duration(30 * time.Second)}
}

// CheckYAML refuses a time-out in which a worker could not reconnect.
func (w *Workers) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if time.Duration(w.HeartbeatTimeout) < time.Second {
		problems.Add(node.At("heartbeat_timeout"), "heartbeat_timeout must be at least 1s")
	}
}
