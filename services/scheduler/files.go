package scheduler

import (
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Validate checks a workflow file as registration does, except for the agents and tools that it
// takes from `uses`. Its error is a *yamldoc.Problems.
func Validate(source string, limits config.Limits) error {
	_, err := workflow.Parse(source, limits, nil)
	return err
}
