package workflow

import (
	"maps"
	"slices"
	"time"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const (
	defaultMaxTurns    = 10
	defaultToolTimeout = 30 * time.Second
)

// Agent is a model with its instructions and tools.
type Agent struct {
	Name        string
	Model       string
	Tools       []*Tool
	Options     Options
	MaxTurns    int32
	ToolTimeout time.Duration
}

// Options are an agent's settings for its model. Nil leaves one to the provider.
type Options struct {
	MaxOutputTokens *int32   `yaml:"max_output_tokens"`
	Temperature     *float64 `yaml:"temperature"`
}

// CheckYAML implements yamldoc.Checker.
func (o *Options) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	checkPositive(node, "max_output_tokens", o.MaxOutputTokens, problems)
	if o.Temperature != nil && *o.Temperature < 0 {
		problems.Add(node.At("temperature"), "temperature must not be negative")
	}
}

// Ask is the action of an `agent` step.
type Ask struct {
	Agent *Agent
	// System is the agent's, which can read what this step can. It is nil when there is none.
	System *expr.Template
	Prompt *expr.Template
}

func (*Ask) action() {}

type agentSpec struct {
	Model       string        `yaml:"model"`
	System      *yamldoc.Node `yaml:"system"`
	Tools       []string      `yaml:"tools"`
	Options     Options       `yaml:"options"`
	MaxTurns    *int32        `yaml:"max_turns"`
	ToolTimeout *timeout      `yaml:"tool_timeout"`

	agent *Agent
	used  bool
}

// CheckYAML implements yamldoc.Checker.
func (s *agentSpec) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if s.Model == "" {
		problems.Add(node.At("model"), "the agent has no model; give it PROVIDER/MODEL or an alias from the server's config")
	}
	refuseExpression(node.At("model"), "model", problems)
	checkPositive(node, "max_turns", s.MaxTurns, problems)
}

func checkPositive(node *yamldoc.Node, key string, value *int32, problems *yamldoc.Problems) {
	if value != nil && *value < 1 {
		problems.Add(node.At(key), "%s must be at least 1, not %s", key, node.At(key))
	}
}

func (p *parser) readAgents(specs map[string]*agentSpec, node *yamldoc.Node) {
	p.agents = specs
	for name, spec := range specs {
		field := node.Field(name)
		p.checkID(field.Key)
		if spec == nil {
			spec = new(agentSpec)
			spec.CheckYAML(field.Key, p.problems)
			specs[name] = spec
		}
		spec.agent = &Agent{
			Name: name, Model: spec.Model, Options: spec.Options, MaxTurns: defaultMaxTurns,
			ToolTimeout: spec.ToolTimeout.or(defaultToolTimeout), Tools: p.tools(field.Value.At("tools").Items),
		}
		if spec.MaxTurns != nil {
			spec.agent.MaxTurns = *spec.MaxTurns
		}
	}
}

// checkUnusedAgents checks the expressions that no step has had compiled.
func (p *parser) checkUnusedAgents(end place) {
	for _, spec := range p.agents {
		if !spec.used {
			p.text(spec.System, end)
		}
	}
}

type askSpec struct {
	sharedKeys
	Agent  string        `yaml:"agent"`
	Prompt *yamldoc.Node `yaml:"prompt"`
}

func (s *askSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	ask := &Ask{Prompt: p.text(s.Prompt, at)}
	if ask.Prompt == nil {
		p.problems.Add(node.Field("agent").Key, "the step has no prompt; add `prompt:` with the agent's task")
	}
	if spec := p.agents[s.Agent]; spec != nil {
		spec.used = true
		ask.Agent, ask.System = spec.agent, p.text(spec.System, at)
	} else if name := node.At("agent"); len(p.agents) == 0 {
		p.problems.Add(name, "unknown agent %s; define it under `agents:`", name)
	} else {
		p.problems.Add(name, "unknown agent %s; %s", name, yamldoc.Hint(s.Agent, slices.Sorted(maps.Keys(p.agents))))
	}
	return ask
}
