package workflow

import (
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Sandbox is what a workflow asks of its runs' sandboxes.
type Sandbox struct {
	Provider string            `yaml:"provider" doc:"The provider of sandboxes. The default is the server's."`
	Env      map[string]string `yaml:"env" doc:"Environment variables for every command."`
}

// CheckYAML implements yamldoc.Checker.
func (*Sandbox) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	refuseExpression(node.At("provider"), "a provider's name", problems)
	for _, variable := range node.Entries("env") {
		checkVariableName(variable.Key, problems)
		refuseExpression(variable.Value, "the sandbox's env; set it in a step's env", problems)
	}
}
