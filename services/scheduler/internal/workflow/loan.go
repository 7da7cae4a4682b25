package workflow

import (
	"fmt"
	"slices"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// readRoles stands an agent that has only a name in for each role.
func (p *parser) readRoles(root *yamldoc.Node) {
	own := map[string]bool{}
	for _, field := range root.Entries("agents") {
		own[field.Key.Text] = true
	}
	for _, role := range listAt(root, "roles") {
		if p.checkID(role); own[role.Text] {
			p.problems.Add(role, "%s is also under `agents:`, so it need not be lent; take it out of roles, and a lent agent still replaces it", role)
		}
		p.definition.Roles = append(p.definition.Roles, role.Text)
		p.definition.agents[role.Text] = &Agent{Name: role.Text, owner: p.definition, role: true}
	}
}

// loans reads the `agents` of a `workflow` step.
func (p *parser) loans(fields []yamldoc.Field, at place) []Loan {
	var loans []Loan
	for _, field := range fields {
		p.checkID(field.Key)
		p.checkTeam(p.agent(field.Value), field.Value, at, inChild)
		loans = append(loans, Loan{Role: field.Key.Text, Agent: field.Value.Text})
	}
	return loans
}

// Borrow returns the definition as a run has it that was lent some agents, by role. Each replaces
// the definition's own agent of that name, as a sub-agent too. It fails if one of Roles is missing.
func (w *Workflow) Borrow(lent map[string]*Agent) (*Workflow, error) {
	for _, role := range w.Roles {
		if lent[role] == nil {
			return nil, fmt.Errorf("the workflow %s must be lent an agent as %q; start it from a `workflow` step that has `agents: {%[2]s: NAME}`", w.Name, role)
		}
	}
	if len(lent) == 0 {
		return w, nil
	}
	borrower := *w
	borrower.agents = map[string]*Agent{}
	for _, agents := range []map[string]*Agent{w.agents, lent} {
		for name, agent := range agents {
			borrower.agents[name] = new(*agent)
			borrower.agents[name].Name = name
		}
	}
	for name := range w.agents {
		if agent := borrower.agents[name]; lent[name] == nil && len(agent.Subagents) > 0 {
			agent.replaceSubagents(w.agents, borrower.agents)
		}
	}
	return &borrower, nil
}

// replaceSubagents points a copy of an agent from one table of agents to another.
func (a *Agent) replaceSubagents(from, to map[string]*Agent) {
	a.Subagents, a.Tools = slices.Clone(a.Subagents), slices.Clone(a.Tools)
	for i, sub := range a.Subagents {
		// An agent from `uses` keeps a sub-agent whose name this file has given to another.
		if from[sub.Name] == sub {
			a.Subagents[i] = to[sub.Name]
		}
	}
	a.Tools[slices.IndexFunc(a.Tools, func(tool *Tool) bool { return tool.Name == DelegateTask })] = delegateTool(a.Subagents)
}
