package workflow

import (
	"slices"

	"github.com/runmesh/runmesh/internal/scope"
)

// PassedScopes returns what an agent's definition has it pass on: by default, what is named by the
// agents and the pinned workflows below it.
func (w *Workflow) PassedScopes(agent *Agent, model string) scope.Set {
	n := naming{pinned: w.pinned, model: model, seen: map[any]bool{}}
	n.below(w, agent)
	return scope.Union(n.scopes)
}

// naming gathers the scopes that some definitions name.
type naming struct {
	pinned map[string]*Workflow
	model  string
	// seen has the workflows and the agents that have been come to, since either may lead to itself.
	seen   map[any]bool
	scopes scope.Set
}

func (n *naming) first(key any) bool {
	seen := n.seen[key]
	n.seen[key] = true
	return !seen
}

func (n *naming) agent(w *Workflow, agent *Agent) {
	// The agent that is lent for a role counts in the workflow that lends it.
	if !agent.role && n.first([2]any{w, agent}) {
		n.scopes = append(n.scopes, w.NamedScopes(agent, n.model)...)
		n.below(w, agent)
	}
}

func (n *naming) below(w *Workflow, agent *Agent) {
	if agent.DelegateScopes != nil {
		n.scopes = append(n.scopes, *agent.DelegateScopes...)
		return
	}
	for _, sub := range agent.Subagents {
		n.agent(w, sub)
	}
	for _, tool := range agent.Tools {
		n.child(tool.Workflow)
	}
}

func (n *naming) child(ref string) {
	w := n.pinned[ref]
	if w == nil || !n.first(w) {
		return
	}
	n.scopes = append(n.scopes, w.sandboxScopes()...)
	for step := range w.everyStep() {
		switch action := step.Action.(type) {
		case *Command, *Code:
			n.tool(Builtin(RunCode))
		case *Invoke:
			if n.child(action.Tool.Workflow); step.Kind == "tool" {
				n.tool(action.Tool)
			}
		}
	}
	for _, agent := range w.agents {
		n.agent(w, agent)
		for _, hook := range slices.Concat(agent.BeforeTool, agent.AfterTool) {
			n.tool(hook.Tool)
		}
		if agent.Prepare != nil {
			n.tool(agent.Prepare.Tool)
		}
	}
}

// tool is for one that a child run calls on its own authority. It may be nil.
func (n *naming) tool(tool *Tool) {
	if tool != nil && tool.NeedsScope() {
		n.scopes = append(n.scopes, scope.Tools.Of(tool.Name))
		n.child(tool.Workflow)
	}
}
