package config

import (
	"fmt"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Limits are the sizes past which input is refused.
type Limits struct {
	// WorkflowSource bounds a workflow file.
	WorkflowSource units.Size `yaml:"workflow_source"`
	// WorkflowNesting bounds how deeply its lists and maps nest.
	WorkflowNesting int `yaml:"workflow_nesting"`
	// WorkflowExpanded bounds it once its YAML aliases are expanded.
	WorkflowExpanded units.Size `yaml:"workflow_expanded"`
	// RunInput bounds a run's input, and what is sent to a run.
	RunInput units.Size `yaml:"run_input"`
	// StepOutput bounds a step's output, a run's, and all that one command writes.
	StepOutput units.Size `yaml:"step_output"`
	// ToolResult bounds a tool's result as a model sees it.
	ToolResult units.Size `yaml:"tool_result"`
	// File bounds an upload, and a file that a command leaves in /mnt/output.
	File units.Size `yaml:"file"`
	// ModelRequest bounds a request to an OpenAI-compatible or Anthropic-compatible route.
	ModelRequest units.Size `yaml:"model_request"`
	// History bounds the events of a run that is to be forked, retried or recorded.
	History units.Size `yaml:"history"`
	// Items bounds the items of a map, the passes of a loop, and the events that a run keeps.
	Items int `yaml:"items"`
	// Depth bounds how many runs can be above a child run.
	Depth int `yaml:"depth"`
	// AgentLife is how long the scopes of an agent that a step starts are valid.
	AgentLife units.Duration `yaml:"agent_life"`
}

func defaultLimits() Limits {
	return Limits{
		WorkflowSource:   units.MiB,
		WorkflowNesting:  32,
		WorkflowExpanded: 8 * units.MiB,
		RunInput:         4 * units.MiB,
		StepOutput:       64 * units.MiB,
		ToolResult:       64 * units.KiB,
		File:             units.GiB,
		ModelRequest:     32 * units.MiB,
		History:          128 * units.MiB,
		Items:            100_000,
		Depth:            16,
		AgentLife:        units.Duration(365 * 24 * time.Hour),
	}
}

// CheckYAML refuses limits that no workflow could meet.
func (l *Limits) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if l.WorkflowNesting < 3 {
		problems.Add(node.At("workflow_nesting"), "workflow_nesting must be at least 3")
	}
	if l.Items < 1 {
		problems.Add(node.At("items"), "items must be at least 1")
	}
}

// Request is the size of the largest request that a client has reason to send. It leaves room
// for JSON's escapes, so that what is a little too large is refused by its own limit's name.
func (l *Limits) Request() units.Size {
	return 2*max(l.WorkflowSource, l.RunInput) + units.MiB
}

// TooLarge words the refusal of something that is over the limit with this key.
func TooLarge(what, key string, limit units.Size) error {
	return fmt.Errorf("%s is over the limit of %s (limits.%s)", what, limit, key)
}

// CheckItems refuses a count that is over Items.
func (l *Limits) CheckItems(what string, count int) error {
	if count > l.Items {
		return fmt.Errorf("%s, %d, is over the limit of %d (limits.items)", what, count, l.Items)
	}
	return nil
}
