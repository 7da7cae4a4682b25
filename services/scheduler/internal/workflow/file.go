package workflow

import (
	"regexp"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// file is the top level as it is written.
type file struct {
	Schema       string                 `yaml:"$schema" doc:"Where an editor finds the schema of this file."`
	Name         string                 `yaml:"name" is:"name" required:"true" doc:"The workflow's name."`
	Version      string                 `yaml:"version" is:"text" doc:"A label for this definition. Once registered, it never changes."`
	Description  string                 `yaml:"description" doc:"What the workflow does."`
	InputSchema  *yamldoc.Node          `yaml:"input_schema" is:"schema" doc:"The JSON Schema that a run's input must fit."`
	OutputSchema *yamldoc.Node          `yaml:"output_schema" is:"schema" doc:"The JSON Schema that a run's output must fit."`
	Timeout      *timeout               `yaml:"timeout" doc:"How long a run may take."`
	Retry        *retrySpec             `yaml:"retry" doc:"The retry of every run, tool, agent and workflow step that has none of its own."`
	Budget       *config.Budget         `yaml:"budget" doc:"A hard cap on the model calls of each run, with its child runs."`
	Concurrency  *concurrencySpec       `yaml:"concurrency" doc:"Bounds how many runs with the same key have calls in flight."`
	Triggers     []*yamldoc.Node        `yaml:"triggers" is:"triggers" doc:"What starts runs by itself."`
	Redact       config.Redact          `yaml:"redact" doc:"What readers of its runs are not shown. Steps get the true values."`
	Sandbox      Sandbox                `yaml:"sandbox" doc:"The sandbox of each run."`
	Uses         []string               `yaml:"uses" is:"refs" doc:"Registered workflows whose agents, tools and MCP servers this one may use."`
	Roles        []string               `yaml:"roles" is:"ids" doc:"The names of the agents that a parent must lend it."`
	Agents       map[string]*agentSpec  `yaml:"agents" doc:"Agents, by name."`
	Tools        map[string]*toolSpec   `yaml:"tools" doc:"Tools, by name."`
	MCP          map[string]*serverSpec `yaml:"mcp" doc:"MCP servers, by name. Their tools are NAME.TOOL."`
	Steps        []*yamldoc.Node        `yaml:"steps" is:"steps" doc:"The steps. Each follows the one above it, unless it has needs."`
	OnComplete   []*yamldoc.Node        `yaml:"on_complete" is:"steps" doc:"Steps that follow a success."`
	OnError      []*yamldoc.Node        `yaml:"on_error" is:"steps" doc:"Steps that follow a failure, and can read error. The run still fails."`
	Finally      []*yamldoc.Node        `yaml:"finally" is:"steps" doc:"Steps that come last, after a cancellation too."`
	Output       *yamldoc.Node          `yaml:"output" is:"value" doc:"A run's output. Without it, that maps each top-level step's id to its output."`
}

type concurrencySpec struct {
	Key   *yamldoc.Node `yaml:"key" is:"text" doc:"What runs are counted by. The default is the workflow's name."`
	Limit int32         `yaml:"limit" default:"1" min:"1" doc:"How many runs with one key may have calls in flight."`
}

var (
	namePattern    = regexp.MustCompile(`^[a-z0-9_-]{1,128}$`)
	versionPattern = regexp.MustCompile(`^[^\s@/]{0,60}$`)
)

const longestDescription = 8 * units.KiB

// CheckYAML implements yamldoc.Checker.
func (f *file) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	switch name := node.Field("name").Value; {
	case isBlank(name):
		problems.Add(node, "the workflow has no name; add one, like `name: triage`")
	case name.IsScalar() && !namePattern.MatchString(f.Name):
		problems.Add(name, "the name %s must be 1 to 128 of a-z, 0-9, _ and -", name)
	}
	if !versionPattern.MatchString(f.Version) {
		problems.Add(node.At("version"), "the version %s must be at most 60 characters, with no space, @ or /", node.At("version"))
	}
	if units.Size(len(f.Description)) > longestDescription {
		problems.Add(node.At("description"), "the description is over %s", longestDescription)
	}
	refuseEmptyBudget(node, problems)
	if lends := len(f.Agents)+len(f.Tools)+len(f.MCP) > 0; !lends && isEmpty(node.Field("steps").Value) {
		problems.Add(node.At("steps"), "the workflow has no steps; add some, like `steps: [{id: hello, run: echo hello}]`")
	}
}

// refuseEmptyBudget keeps a `budget:` whose caps were left out from passing for no cap.
func refuseEmptyBudget(owner *yamldoc.Node, problems *yamldoc.Problems) {
	if budget := owner.Field("budget"); budget.Key != nil && budget.Value.Kind == yamldoc.Null {
		problems.Add(budget.Key, "the budget is empty; give it usd, tokens or both, or leave it out")
	}
}
