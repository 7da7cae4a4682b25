package workflow

import (
	"slices"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

type delegateSpec struct {
	sharedKeys
	Agent        string        `yaml:"agent" doc:"Gives a task to the agent of this name, which may be an expression."`
	Prompt       *yamldoc.Node `yaml:"prompt" is:"text" doc:"The agent's task."`
	Messages     *yamldoc.Node `yaml:"messages" is:"messages" doc:"In place of prompt: a conversation, whose last message is the user's."`
	Attachments  *yamldoc.Node `yaml:"attachments" is:"items" doc:"The files that the agent is given."`
	Conversation *yamldoc.Node `yaml:"conversation" is:"text" doc:"A key. Steps and runs of this workflow that give the agent the same one continue one history."`
}

func (s *delegateSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	name := node.At("agent")
	delegate := &Delegate{Prompt: p.text(s.Prompt, at), Conversation: p.text(s.Conversation, at)}
	if name.IsScalar() {
		delegate.Agent = p.text(name, at)
	}
	if !expr.Has(name.Text) {
		p.checkTeam(p.agent(name), name, at, at)
	}
	if !isBlank(s.Attachments) {
		p.items(s.Attachments, "attachments")
		delegate.Attachments = p.template(s.Attachments, at)
	}
	switch {
	case isBlank(s.Prompt) && isBlank(s.Messages):
		p.problems.Add(node.Field("agent").Key, "the step has no prompt; add `prompt:` with the agent's task")
	case isBlank(s.Messages):
	case !isBlank(s.Prompt):
		p.problems.Add(node.Field("messages").Key, "the step has both prompt and messages; make the prompt the last of the messages")
	default:
		if last := p.checkMessages(s.Messages); last != nil && last.Text == "assistant" {
			p.problems.Add(last, "the last message must be the user's, for the agent to answer")
		}
		delegate.Messages = p.template(s.Messages, at)
	}
	return delegate
}

type messageSpec struct {
	Role    string        `yaml:"role" is:"role" required:"true" doc:"Who says it."`
	Content *yamldoc.Node `yaml:"content" is:"text" required:"true" doc:"What they say."`
}

// checkMessages checks as much of a list of messages as is spelled out, and returns the last one's role if that is.
func (p *parser) checkMessages(list *yamldoc.Node) (role *yamldoc.Node) {
	if !isBlank(list) && isEmpty(list) {
		p.problems.Add(list, "this needs messages, like [{role: user, content: Hello}]")
	}
	for _, node := range p.items(list, "messages") {
		if role = nil; expr.Has(node.Text) {
			continue
		}
		var message messageSpec
		yamldoc.Decode(node, &message, p.problems)
		switch role = node.Field("role").Value; {
		case !isMap(node):
		case isBlank(role) || isBlank(message.Content):
			p.problems.Add(node, "a message needs a role and content, like {role: user, content: Hello}")
		case role.IsScalar() && message.Role != "user" && message.Role != "assistant" && !expr.Has(message.Role):
			p.problems.Add(role, "the role must be user or assistant, not %s; instructions go in the agent's `system:`", role)
		}
		p.checkString(message.Content)
	}
	return role
}

// reading is a part of an agent, apart from its system prompt, that may hold expressions.
type reading struct {
	node *yamldoc.Node
	// variable is what it can read beside those of the step.
	variable string
}

func (a *Agent) reads(variable string, nodes ...*yamldoc.Node) {
	for _, node := range nodes {
		if node != nil {
			a.readings = append(a.readings, reading{node, variable})
		}
	}
}

// checkTeam checks that the expressions of an agent and of all its sub-agents can be evaluated
// where a step has them work, and its own system prompt where the step is.
func (p *parser) checkTeam(lead *Agent, name *yamldoc.Node, step, work place) {
	p.checkFit(lead, name, lead.system, step)
	subagents := map[*Agent]bool{}
	for team := []*Agent{lead}; len(team) > 0 && p.spend(name, 1+len(team[0].Subagents)); team = team[1:] {
		agent := team[0]
		for _, reading := range agent.readings {
			p.checkFit(agent, name, reading.node, work.with(reading.variable))
		}
		for _, sub := range agent.Subagents {
			if !subagents[sub] {
				subagents[sub], team = true, append(team, sub)
				p.checkFit(sub, name, sub.system, work)
				if work.lent && slices.Contains(p.definition.Roles, sub.Name) && sub.owner == p.definition {
					p.problems.Add(name, "the agent %s cannot be lent, because its sub-agent %q is a role, which only this run was lent", name, sub.Name)
				}
			}
		}
	}
}

// checkFit checks one part of an agent for one step. What is wrong with a part of another file is
// reported at the agent's name, since its own place is not in this one.
func (p *parser) checkFit(agent *Agent, name, part *yamldoc.Node, at place) {
	if part == nil || part.IsScalar() && !expr.Has(part.Text) || p.faulty[agent] {
		return
	}
	if agent.owner == p.definition && !at.lent {
		p.template(part, at)
		return
	}
	own := p.problems
	p.problems = &yamldoc.Problems{}
	p.template(part, at)
	for _, problem := range p.problems.List {
		if at.lent {
			own.Add(name, "the agent %q cannot be lent: in the child only a lent agent's own system prompt can read this run; %s", agent.Name, problem.Message)
		} else {
			own.Add(name, "the agent %q, from uses, does not fit here: %s", agent.Name, problem.Message)
		}
	}
	p.problems = own
}
