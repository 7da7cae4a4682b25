package scheduler

import (
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/scheduler/internal/graph"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Validate checks a workflow file as registration does, except for the agents and tools that it
// takes from `uses`. Its error is a *yamldoc.Problems.
func Validate(source string, limits config.Limits) error {
	_, err := workflow.Parse(source, limits, nil)
	return err
}

// Outline checks a file as Validate does, and returns its name and the references in its `uses` and
// its `sandbox.from`.
func Outline(source string, limits config.Limits) (name string, uses []string, err error) {
	definition, err := workflow.Parse(source, limits, nil)
	if err != nil {
		return "", nil, err
	}
	if from := definition.Sandbox.From; from != "" {
		uses = []string{from}
	}
	return definition.Name, append(uses, definition.Uses...), nil
}

// Graph checks a file as Validate does, and returns its graph. A tool that comes from `uses` has no
// schema in it.
func Graph(source string, limits config.Limits) (*workflowv1.Graph, error) {
	definition, err := workflow.Parse(source, limits, nil)
	if err != nil {
		return nil, err
	}
	return graph.Of(definition), nil
}

// Mermaid draws a graph as a Mermaid flowchart.
func Mermaid(g *workflowv1.Graph) string {
	return graph.Mermaid(g)
}
