package workflow

import (
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Sandbox is what a workflow asks of its runs' sandboxes.
type Sandbox struct {
	Provider string            `yaml:"provider" doc:"The provider of sandboxes. The default is the server's."`
	Env      map[string]string `yaml:"env" doc:"Environment variables for every command."`
	Models   []string          `yaml:"models" doc:"The models that commands may call through the compatible endpoints. * stands for any text. The default is none."`
}

// CheckYAML implements yamldoc.Checker.
func (s *Sandbox) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	refuseExpression(node.At("provider"), "a provider's name", problems)
	for _, variable := range node.Entries("env") {
		checkVariableName(variable.Key, problems)
		refuseExpression(variable.Value, "the sandbox's env; set it in a step's env", problems)
	}
	if len(s.Models) == 0 {
		return
	}
	for _, model := range node.At("models").Items {
		if model.Kind == yamldoc.Null || model.IsScalar() && model.Text == "" {
			problems.Add(model, `a model's name is empty; write PROVIDER/MODEL, an alias, or a pattern like "local/*"`)
		}
		refuseExpression(model, "a model's name", problems)
	}
}
