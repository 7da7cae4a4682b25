package workflow

import (
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

type hookSpec struct {
	When   *yamldoc.Node `yaml:"when" is:"condition" doc:"Whether the hook applies. Without it, it always does."`
	Then   Ruling        `yaml:"then" oneof:"allow deny ask change" doc:"The ruling."`
	With   *yamldoc.Node `yaml:"with" is:"value" doc:"For change: the new arguments, or the new result."`
	Reason *yamldoc.Node `yaml:"reason" is:"text" doc:"What the model is told of a denial, or the person who is asked."`
	Tool   string        `yaml:"tool" doc:"A tool that is given call, and returns the ruling as {then, with, reason}."`
}

func (p *parser) hooks(agent *Agent, specs []hookSpec, nodes []*yamldoc.Node) []*Hook {
	var hooks []*Hook
	at := anywhere.with("call")
	for i, spec := range specs {
		node := nodes[i]
		if !isMap(node) {
			continue
		}
		hook := &Hook{When: p.condition(spec.When, at), Then: spec.Then, With: p.template(spec.With, at), Reason: p.text(spec.Reason, at)}
		agent.reads("call", spec.When, spec.With, spec.Reason)
		switch ruling := given(node, []string{"then", "with", "reason"}); {
		case spec.Tool != "" && len(ruling) > 0:
			p.problems.Add(node.Field(ruling[0]).Key, "the hook's tool gives the ruling; remove `%s:`, or `tool:`", ruling[0])
		case spec.Tool != "":
			hook.Tool = p.tool(node.At("tool"))
		case spec.Then == "":
			p.problems.Add(node, "the hook does nothing; give it `then:` with allow, deny, ask or change, or `tool:` with a tool's name")
		case spec.Then == Change && spec.With == nil:
			p.problems.Add(node.At("then"), "a change needs `with:`, the new value")
		case spec.Then != Change && spec.With != nil:
			p.problems.Add(node.Field("with").Key, "only `then: change` takes `with:`")
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

type stopSpec struct {
	Tool   string        `yaml:"tool" doc:"Ends it after a call of this tool, or of one that matches this pattern."`
	When   *yamldoc.Node `yaml:"when" is:"condition" doc:"Ends it after a turn for which this is true. It can read turn."`
	Tokens int64         `yaml:"tokens" min:"1" doc:"Ends it once it has used this many tokens."`
}

func (p *parser) stop(agent *Agent, spec stopSpec, node *yamldoc.Node) Stop {
	if spec.Tool != "" {
		p.checkGranted(agent, node.At("tool"))
	}
	agent.reads("turn", spec.When)
	return Stop{Tool: spec.Tool, When: p.condition(spec.When, anywhere.with("turn")), Tokens: spec.Tokens}
}

type prepareSpec struct {
	Model    *yamldoc.Node `yaml:"model" is:"text" doc:"The turn's model."`
	System   *yamldoc.Node `yaml:"system" is:"text" doc:"The turn's instructions."`
	Tools    *yamldoc.Node `yaml:"tools" is:"items" doc:"Names or patterns of those of the agent's tools that the turn may call."`
	Messages *yamldoc.Node `yaml:"messages" is:"messages" doc:"The conversation from this turn on."`
	Tool     string        `yaml:"tool" doc:"A tool that is given turn, and returns some of {model, system, tools, messages}."`
}

func (p *parser) prepare(agent *Agent, spec *prepareSpec, node *yamldoc.Node) *Prepare {
	if spec == nil {
		return nil
	}
	switch changes := given(node, []string{"model", "system", "tools", "messages"}); {
	case spec.Tool != "" && len(changes) > 0:
		p.problems.Add(node.Field(changes[0]).Key, "the tool gives all the changes; remove `%s:`, or `tool:`", changes[0])
	case spec.Tool != "":
		return &Prepare{Tool: p.tool(node.At("tool"))}
	case len(node.Fields) == 0:
		p.problems.Add(node, "this changes nothing; give it some of model, system, tools and messages, or a tool")
	}
	p.checkString(spec.Model)
	p.checkString(spec.System)
	for _, name := range p.items(spec.Tools, "tools' names") {
		if !expr.Has(name.Text) {
			p.checkGranted(agent, name)
		}
	}
	p.checkMessages(spec.Messages)
	changes := node.Without("tool")
	agent.reads("turn", changes)
	return &Prepare{Changes: p.template(changes, anywhere.with("turn"))}
}
