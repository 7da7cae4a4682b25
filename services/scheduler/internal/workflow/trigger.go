package workflow

import "github.com/runmesh/runmesh/services/internal/yamldoc"

// Trigger starts runs of a workflow.
type Trigger struct{}

func (p *parser) triggers(nodes []*yamldoc.Node) []*Trigger {
	for _, node := range nodes {
		p.problems.Add(node, "this build has no triggers")
	}
	return nil
}
