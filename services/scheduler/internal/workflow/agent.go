package workflow

import (
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

type agentSpec struct {
	Model       string         `yaml:"model" required:"true" doc:"PROVIDER/MODEL, or an alias from the server's config."`
	System      *yamldoc.Node  `yaml:"system" is:"text" doc:"The agent's instructions."`
	Tools       []string       `yaml:"tools" doc:"The names of the tools that it may call."`
	Options     Options        `yaml:"options" doc:"Settings for the model."`
	MaxTurns    int32          `yaml:"max_turns" default:"10" min:"1" doc:"How many times the model may be called in one step."`
	ToolTimeout timeout        `yaml:"tool_timeout" default:"30s" doc:"How long each call of a tool may take."`
	Budget      *config.Budget `yaml:"budget" doc:"A hard cap on the model calls of each step that uses the agent, with its retries, commands and child runs."`
}

func (p *parser) readAgents(specs map[string]*agentSpec, fields []yamldoc.Field) {
	for _, field := range fields {
		name, spec := field.Key.Text, specs[field.Key.Text]
		p.checkID(field.Key)
		if !isMap(field.Value) {
			p.definition.agents[name] = &Agent{Name: name}
			continue
		}
		if spec == nil {
			spec = new(agentSpec)
		}
		if spec.Model == "" {
			p.problems.Add(field.Value.At("model"), "the agent has no model; give it PROVIDER/MODEL or an alias from the server's config")
		}
		refuseExpression(field.Value.At("model"), "model", p.problems)
		refuseEmptyBudget(field.Value, p.problems)
		agent := &Agent{
			Name: name, Model: spec.Model, Options: spec.Options, system: spec.System, owner: p.definition,
			MaxTurns: spec.MaxTurns, ToolTimeout: spec.ToolTimeout.value(), Budget: spec.Budget,
		}
		spec.Options.checkToolChoice(field.Value.At("options", "tool_choice"), spec.Tools, p.problems)
		listed := map[string]bool{}
		for _, tool := range field.Value.At("tools").Items {
			if !listed[tool.Text] {
				agent.Tools, listed[tool.Text] = append(agent.Tools, p.tool(tool)), true
			}
		}
		p.definition.agents[name] = agent
	}
}

// checkUnusedAgents checks the syntax of the expressions that no step has had compiled. Which
// names they may read depends on the file that will use them.
func (p *parser) checkUnusedAgents(fields []yamldoc.Field) {
	anywhere := expr.Scope{Variables: []string{"input", "steps", "run", "item", "index", "pass", "error"}}
	for _, field := range fields {
		if agent := p.definition.agents[field.Key.Text]; agent != nil && !p.usedAgents[agent] {
			p.compile(agent.system, anywhere)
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
	Agent  string        `yaml:"agent" doc:"Gives a task to the agent of this name."`
	Prompt *yamldoc.Node `yaml:"prompt" is:"text" required:"true" doc:"The agent's task."`
}

func (s *delegateSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	delegate, agent := &Delegate{Prompt: p.text(s.Prompt, at), Agent: p.text(node.At("agent"), at)}, p.agent(node.At("agent"))
	if isBlank(s.Prompt) {
		p.problems.Add(node.Field("agent").Key, "the step has no prompt; add `prompt:` with the agent's task")
	}
	p.usedAgents[agent] = true
	agent.System = p.system(agent, node.At("agent"), at)
	return delegate
}

// system compiles an agent's instructions for one step. What is wrong with those of another file is
// reported at the agent's name, since their own place is not in this one.
func (p *parser) system(agent *Agent, name *yamldoc.Node, at place) *expr.Template {
	if agent.owner == p.definition {
		return p.text(agent.system, at)
	}
	own := p.problems
	p.problems = &yamldoc.Problems{}
	system := p.text(agent.system, at)
	for _, problem := range p.problems.List {
		own.Add(name, "the agent %s, from uses, does not fit here: %s", name, problem.Message)
	}
	p.problems = own
	return system
}
