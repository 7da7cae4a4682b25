package workflow

import (
	"slices"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

type agentSpec struct {
	Description     string         `yaml:"description" doc:"What the agent is for, as those that choose among agents are told."`
	Model           string         `yaml:"model" required:"true" doc:"PROVIDER/MODEL, or an alias from the server's config."`
	System          *yamldoc.Node  `yaml:"system" is:"text" doc:"The agent's instructions."`
	Tools           []string       `yaml:"tools" doc:"The tools that it may call: names, or patterns like github.*, which match no built-in tool."`
	RequireApproval []string       `yaml:"require_approval" doc:"Names or patterns of its tools, each call of which a person must approve."`
	BeforeTool      []hookSpec     `yaml:"before_tool" doc:"Hooks that rule on each tool call, in order. They can read call."`
	AfterTool       []hookSpec     `yaml:"after_tool" doc:"Hooks that rule on each tool's result, in order. They can read call."`
	Options         Options        `yaml:"options" doc:"Settings for the model."`
	MaxTurns        int32          `yaml:"max_turns" default:"10" min:"1" doc:"How many times the model may be called in one step, or in one round of iterate."`
	ToolTimeout     timeout        `yaml:"tool_timeout" default:"30s" doc:"How long each call of a tool may take."`
	Budget          *config.Budget `yaml:"budget" doc:"A hard cap on the model calls of each step that uses the agent, with its retries, commands and child runs."`
	BudgetShare     share          `yaml:"budget_share" is:"part" doc:"Caps the agent at this part of the nearest budget above it."`
	Stop            stopSpec       `yaml:"stop" doc:"What ends the agent early."`
	Prepare         *prepareSpec   `yaml:"prepare" doc:"Changes for each turn, which can read turn, or a tool that gives them."`
	Output          string         `yaml:"output" oneof:"text json" doc:"Whether the answer is also read as JSON. The default is text, or json with output_schema."`
	OutputSchema    *yamldoc.Node  `yaml:"output_schema" is:"schema" doc:"The JSON Schema that the answer must fit. The model is asked to repair one that does not."`
	Context         *contextSpec   `yaml:"context" doc:"Keeps the conversation within the model's window."`
	Iterate         *iterateSpec   `yaml:"iterate" doc:"Has the agent work in rounds, until it reports that it is done or blocked."`
	Subagents       []string       `yaml:"subagents" doc:"The agents that it may give tasks to, with the tool delegate."`
	Scopes          *[]string      `yaml:"scopes" doc:"What it may use, like tools:NAME:invoke, models:PROVIDER:call and net:HOST:connect. The default is what its definition names."`
	DelegateScopes  *[]string      `yaml:"delegate_scopes" doc:"What it may pass on to sub-agents and child runs. The default is what their definitions name."`
	Boundary        Boundary       `yaml:"boundary" doc:"Outer limits for the agent and for all below it."`
	Mailbox         *mailboxSpec   `yaml:"mailbox" doc:"Gives it a mailbox, and the tools send_message and read_messages."`
	Runtime         string         `yaml:"runtime" default:"builtin" doc:"What does the agent's work in the sandbox: claude-code, codex, or a command that speaks the runtime protocol."`
	Mode            string         `yaml:"mode" oneof:"code analyze" doc:"With analyze, a runtime works in a copy of the sandbox, and is told to change nothing. The default is code, or the preset's."`
	Preset          string         `yaml:"preset" oneof:"review bug-fix refactor docs" doc:"Gives a runtime the instructions and the mode for a kind of task."`
	Cwd             string         `yaml:"cwd" doc:"The folder that a runtime works in. The default is /workspace."`
}

type contextSpec struct {
	Window    int64  `yaml:"window" required:"true" min:"1" doc:"How many tokens the model takes."`
	Threshold share  `yaml:"threshold" is:"part" default:"0.85" doc:"The part of the window at which the conversation is shortened."`
	Strategy  string `yaml:"strategy" oneof:"drop_oldest sliding summarize" default:"drop_oldest" doc:"How it is shortened."`
	KeepLast  int32  `yaml:"keep_last" default:"4" min:"1" doc:"How many of the latest messages are kept."`
	Model     string `yaml:"model" doc:"The model that writes summaries. The default is the agent's own."`
}

type iterateSpec struct {
	Max int32 `yaml:"max" default:"10" min:"1" doc:"The most rounds."`
}

type mailboxSpec struct {
	Capacity int32 `yaml:"capacity" default:"100" min:"1" doc:"How many unread messages it holds."`
}

// share is a part of a whole.
type share float64

// CheckYAML implements yamldoc.Checker.
func (s *share) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if node.Kind != yamldoc.Null && (*s <= 0 || *s > 1) {
		problems.Add(node, "expected a part that is over 0 and at most 1, like 0.5, found %s", node)
	}
}

// CheckYAML implements yamldoc.Checker.
func (s *contextSpec) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if isBlank(node.Field("window").Value) {
		problems.Add(node.At("window"), "the context has no window; give the model's, in tokens, like `window: 200000`")
	}
	if s.Model != "" && s.Strategy != Summarize {
		problems.Add(node.At("model"), "this model would write summaries, and there are none; add `strategy: summarize`, or leave it out")
	}
	refuseExpression(node.Field("model").Value, "model", problems)
}

// CheckYAML implements yamldoc.Checker.
func (s *agentSpec) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	refuseExpression(node.Field("model").Value, "model", problems)
	refuseEmptyBudget(node, problems)
	if s.Output == "text" && !isBlank(s.OutputSchema) {
		problems.Add(node.At("output"), "an agent with an output_schema answers in JSON; remove one of the two")
	}
	for key, example := range map[string]string{"context": "{window: 200000}", "iterate": "{max: 10}", "mailbox": "{capacity: 100}"} {
		if field := node.Field(key); field.Key != nil && field.Value.Kind == yamldoc.Null {
			problems.Add(field.Key, "%s is empty; write `%[1]s: %s`, or leave it out", key, example)
		}
	}
}

// readAgents names all the agents first, since any may be a sub-agent of any other.
func (p *parser) readAgents(specs map[string]*agentSpec, fields []yamldoc.Field) {
	for _, field := range fields {
		p.checkID(field.Key)
		agent := &Agent{Name: field.Key.Text, Fingerprint: fingerprintOf(field.Value), owner: p.definition}
		if spec := specs[agent.Name]; spec != nil {
			agent.Description = spec.Description
		}
		p.definition.agents[agent.Name] = agent
	}
	for _, field := range fields {
		spec := specs[field.Key.Text]
		if isMap(field.Value) && (spec == nil || spec.Model == "") {
			p.problems.Add(field.Value.At("model"), "the agent has no model; give it PROVIDER/MODEL or an alias from the server's config")
		}
		if agent, before := p.definition.agents[field.Key.Text], len(p.problems.List); spec != nil {
			p.readAgent(agent, spec, field.Value)
			p.faulty[agent] = len(p.problems.List) > before
		}
	}
}

func (p *parser) readAgent(agent *Agent, spec *agentSpec, node *yamldoc.Node) {
	agent.Model, agent.Options, agent.MaxTurns, agent.ToolTimeout = spec.Model, spec.Options, spec.MaxTurns, spec.ToolTimeout.value()
	agent.Budget, agent.BudgetShare = spec.Budget, float64(spec.BudgetShare)
	agent.OutputSchema = p.schema(spec.OutputSchema)
	agent.JSONOutput = spec.Output == "json" || agent.OutputSchema != nil
	if c := spec.Context; c != nil {
		agent.Context = &Context{c.Window, float64(c.Threshold), c.Strategy, int(c.KeepLast), c.Model}
	}
	agent.System, agent.system = p.text(spec.System, anywhere), spec.System

	if p.readRuntime(agent, spec, node); agent.Runtime != nil {
		p.readAuthority(agent, spec, node)
		return
	}
	p.grant(agent, listAt(node, "tools"))
	p.readSubagents(agent, listAt(node, "subagents"))
	if spec.Iterate != nil {
		agent.Iterations, agent.Tools = spec.Iterate.Max, append(agent.Tools, Builtin(ReportStatus))
	}
	if spec.Mailbox != nil {
		agent.Mailbox, agent.Tools = int(spec.Mailbox.Capacity), append(agent.Tools, Builtin(SendMessage), Builtin(ReadMessages))
	}

	p.readAuthority(agent, spec, node)
	p.checkToolChoice(agent, node.At("options", "tool_choice"))
	agent.RequireApproval = spec.RequireApproval
	for _, name := range listAt(node, "require_approval") {
		p.checkGranted(agent, name)
	}
	agent.BeforeTool = p.hooks(agent, spec.BeforeTool, listAt(node, "before_tool"))
	agent.AfterTool = p.hooks(agent, spec.AfterTool, listAt(node, "after_tool"))
	agent.Stop = p.stop(agent, spec.Stop, node.At("stop"))
	agent.Prepare = p.prepare(agent, spec.Prepare, node.At("prepare"))
}

func (p *parser) readSubagents(agent *Agent, names []*yamldoc.Node) {
	for _, name := range names {
		if sub := p.agent(name); p.spend(name, len(agent.Subagents)+len(sub.Description)) && !slices.Contains(agent.Subagents, sub) {
			agent.Subagents = append(agent.Subagents, sub)
		}
	}
	if len(agent.Subagents) > 0 {
		tool := delegateTool(agent.Subagents)
		p.spend(names[0], tool.Input.Weight)
		agent.Tools = append(agent.Tools, tool)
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
