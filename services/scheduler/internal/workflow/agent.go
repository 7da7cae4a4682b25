package workflow

import (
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

	// system is compiled for each step that uses the agent, so that it can read what that step can.
	system *yamldoc.Node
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

// Delegate is the action of an `agent` step.
type Delegate struct {
	isAction
	Agent *Agent
	// System is nil when the agent has none.
	System *expr.Template
	Prompt *expr.Template
}

type agentSpec struct {
	Model       string        `yaml:"model"`
	System      *yamldoc.Node `yaml:"system"`
	Tools       []string      `yaml:"tools"`
	Options     Options       `yaml:"options"`
	MaxTurns    *int32        `yaml:"max_turns"`
	ToolTimeout *timeout      `yaml:"tool_timeout"`
}

func (p *parser) readAgents(specs map[string]*agentSpec, node *yamldoc.Node) {
	for name, spec := range specs {
		field := node.Field(name)
		p.checkID(field.Key)
		if spec == nil {
			spec = new(agentSpec)
		}
		if spec.Model == "" {
			p.problems.Add(field.Value.At("model"), "the agent has no model; give it PROVIDER/MODEL or an alias from the server's config")
		}
		refuseExpression(field.Value.At("model"), "model", p.problems)
		agent := &Agent{
			Name: name, Model: spec.Model, Options: spec.Options, system: spec.System,
			MaxTurns: p.positive(field.Value, "max_turns", spec.MaxTurns, defaultMaxTurns), ToolTimeout: spec.ToolTimeout.or(defaultToolTimeout),
		}
		for _, name := range field.Value.At("tools").Items {
			if tool := p.tool(name); !slices.Contains(agent.Tools, tool) {
				agent.Tools = append(agent.Tools, tool)
			}
		}
		p.definition.agents[name] = agent
	}
}

// checkUnusedAgents checks the syntax of the expressions that no step has had compiled. Which
// names they may read depends on the file that will use them.
func (p *parser) checkUnusedAgents(specs map[string]*agentSpec) {
	anywhere := expr.Scope{Variables: []string{"input", "steps", "run", "item", "index", "pass", "error"}}
	for name := range specs {
		if agent := p.definition.agents[name]; !p.usedAgents[agent] {
			expr.Compile(agent.system, anywhere, p.problems)
		}
	}
}

// agent resolves an agent's name. An unknown one gives an agent that has only the name.
func (p *parser) agent(name *yamldoc.Node) *Agent {
	if agent := p.definition.agents[name.Text]; agent != nil {
		return agent
	}
	reportUnknown(p, "agent", name, p.definition.agents)
	return &Agent{Name: name.Text}
}

type delegateSpec struct {
	sharedKeys
	Agent  string        `yaml:"agent"`
	Prompt *yamldoc.Node `yaml:"prompt"`
}

func (s *delegateSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	delegate := &Delegate{Prompt: p.text(s.Prompt, at), Agent: p.agent(node.At("agent"))}
	if delegate.Prompt == nil {
		p.problems.Add(node.Field("agent").Key, "the step has no prompt; add `prompt:` with the agent's task")
	}
	p.usedAgents[delegate.Agent] = true
	delegate.System = p.text(delegate.Agent.system, at)
	return delegate
}
