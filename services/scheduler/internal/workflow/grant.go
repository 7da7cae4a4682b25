package workflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// grant gives an agent what its `tools` lists.
func (p *parser) grant(agent *Agent, names []*yamldoc.Node) {
	listed := map[string]bool{}
	add := func(tool *Tool) {
		if !listed[tool.Name] {
			agent.Tools, listed[tool.Name] = append(agent.Tools, tool), true
		}
	}
	for _, name := range names {
		switch {
		case name.Text == AskUser:
			add(Builtin(AskUser))
		case !strings.ContainsAny(name.Text, "*."):
			add(p.tool(name))
		case p.spend(name, (len(p.definition.tools)+len(p.definition.servers))*len(name.Text)):
			tools, servers := named(p.definition.tools, name.Text, ""), named(p.definition.servers, name.Text, ".*")
			for _, tool := range tools {
				add(tool)
			}
			for _, server := range servers {
				agent.addGrant(server, name.Text)
			}
			if len(tools)+len(servers) == 0 {
				p.reportNoMatch(name)
			}
		}
	}
}

// named returns the things whose names, with a suffix, a pattern can match, in the order of their names.
func named[T any](things map[string]*T, wanted, suffix string) []*T {
	var found []*T
	for _, name := range slices.Sorted(maps.Keys(things)) {
		if overlap(wanted, name+suffix) {
			found = append(found, things[name])
		}
	}
	return found
}

// overlap reports whether some name matches both of two patterns.
func overlap(a, b string) bool {
	x, y := strings.Split(a, "*"), strings.Split(b, "*")
	if len(x) == 1 || len(y) == 1 {
		return len(y) == 1 && pattern.Match(a, b) || len(x) == 1 && pattern.Match(b, a)
	}
	// Each one's stars can take in the middle of the other, so only the ends can clash.
	agree := func(has func(s, end string) bool, s, t string) bool { return has(s, t) || has(t, s) }
	return agree(strings.HasPrefix, x[0], y[0]) && agree(strings.HasSuffix, x[len(x)-1], y[len(y)-1])
}

func (a *Agent) addGrant(server *Server, wanted string) {
	i := slices.IndexFunc(a.Grants, func(grant Grant) bool { return grant.Server == server })
	if i < 0 {
		i, a.Grants = len(a.Grants), append(a.Grants, Grant{Server: server})
	}
	a.Grants[i].Patterns = append(a.Grants[i].Patterns, wanted)
}

func (p *parser) reportNoMatch(name *yamldoc.Node) {
	switch server, _, dotted := strings.Cut(name.Text, "."); {
	case expr.Has(name.Text):
		refuseExpression(name, "a tool's name", p.problems)
	case p.trusting:
	case dotted && len(p.definition.servers) == 0:
		p.problems.Add(name, "unknown MCP server %.80q; define it under `mcp:`", server)
	case dotted:
		p.problems.Add(name, "unknown MCP server %.80q; %s", server, yamldoc.Hint(server, slices.Sorted(maps.Keys(p.definition.servers))))
	default:
		p.problems.Add(name, "the pattern %s matches no tool under `tools:` or `mcp:`; a built-in tool must be listed by its name", name)
	}
}

// toolNames lists the agent's tools, and the patterns of those that only their servers know.
func (a *Agent) toolNames() []string {
	var names []string
	for _, tool := range a.Tools {
		names = append(names, tool.Name)
	}
	for _, grant := range a.Grants {
		names = append(names, grant.Patterns...)
	}
	return names
}

// mayHave reports whether a name or a pattern can match one of the agent's tools.
func (a *Agent) mayHave(wanted string) bool {
	matches := func(name string) bool { return overlap(wanted, name) }
	return slices.ContainsFunc(a.Tools, func(tool *Tool) bool { return matches(tool.Name) }) ||
		slices.ContainsFunc(a.Grants, func(g Grant) bool { return matches(g.Server.Name+".*") && slices.ContainsFunc(g.Patterns, matches) })
}

// checkGranted reports a name or a pattern that matches none of an agent's tools. Let through, a
// slip in `require_approval` would leave a tool with no gate.
func (p *parser) checkGranted(agent *Agent, name *yamldoc.Node) {
	if names := agent.toolNames(); !p.trusting && p.spend(name, len(names)) && !agent.mayHave(name.Text) {
		p.problems.Add(name, "%s is none of the agent's tools; %s", name, yamldoc.Hint(name.Text, names))
	}
}
