package config

import (
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Retention says how long ended runs are kept.
type Retention struct {
	// EndedRuns is how long after its end a run is deleted. With 0 it never is.
	EndedRuns units.Duration `yaml:"ended_runs"`
	// Rate is the most runs that one scheduler deletes in a second for their age.
	Rate int `yaml:"rate"`
	// DeletedKeys is how long the idempotency key of a deleted run can start no other.
	DeletedKeys units.Duration `yaml:"deleted_keys"`
}

func defaultRetention() Retention {
	return Retention{Rate: 20, DeletedKeys: units.Duration(7 * 24 * time.Hour)}
}

// CheckYAML refuses times that would take a run from under those who wait for it or follow the journal.
func (r *Retention) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if node.Field("ended_runs").Value != nil && time.Duration(r.EndedRuns) < time.Second {
		problems.Add(node.At("ended_runs"), "ended_runs must be at least 1s; leave it out to keep runs for ever")
	}
	if r.Rate < 1 {
		problems.Add(node.At("rate"), "rate must be at least 1")
	}
	if time.Duration(r.DeletedKeys) < time.Hour {
		problems.Add(node.At("deleted_keys"), "deleted_keys must be at least 1h")
	}
}
