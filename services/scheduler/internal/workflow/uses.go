package workflow

import (
	"maps"
	"regexp"
	"slices"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

var refPattern = regexp.MustCompile(`^[a-z0-9_-]{1,128}(@[^\s@/]{1,64})?$`)

func (p *parser) checkRef(ref *yamldoc.Node) bool {
	valid := refPattern.MatchString(ref.Text)
	if !valid && (ref.IsScalar() || ref.Kind == yamldoc.Null) {
		p.problems.Add(ref, "expected a workflow as NAME, NAME@VERSION or NAME@DIGEST, found %s", ref)
	}
	return valid
}

func (p *parser) noteChild(ref *yamldoc.Node) {
	if p.checkRef(ref) {
		p.definition.Children = append(p.definition.Children, ref.Text)
	}
}

// mostUses bounds the files that registering one has to fetch.
const mostUses = 64

// readUses brings in the agents, tools and MCP servers of other files. The file's own, read later, replace them.
func (p *parser) readUses(refs []*yamldoc.Node) {
	if len(refs) > mostUses {
		p.problems.Add(refs[mostUses], "a workflow can use at most %d others", mostUses)
		refs, p.trusting = nil, true
	}
	for _, ref := range refs {
		if !p.checkRef(ref) {
			p.trusting = true
			continue
		}
		p.definition.Uses = append(p.definition.Uses, ref.Text)
		if p.library == nil {
			p.trusting = true
			continue
		}
		lender, err := p.library(ref.Text)
		if err != nil {
			p.problems.Add(ref, "cannot use %s: %v", ref, err)
			p.trusting = true
			continue
		}
		if len(lender.Roles) > 0 {
			p.problems.Add(ref, "cannot use %s, which has roles; move what the two files share to a third", ref)
		}
		borrow(p, ref, "MCP server", lender.servers, p.definition.servers)
		borrow(p, ref, "agent", lender.agents, p.definition.agents)
		borrow(p, ref, "tool", lender.tools, p.definition.tools)
	}
}

func borrow[T any](p *parser, ref *yamldoc.Node, what string, from, into map[string]*T) {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if earlier := into[name]; earlier != nil && earlier != from[name] {
			p.problems.Add(ref, "%s has the %s %q, and so has an earlier entry of uses; rename one of them", ref, what, name)
		}
		into[name] = from[name]
	}
}

// reportUnknown reports the name of an agent or a tool that is not known, unless an unread file may have it.
func reportUnknown[T any](p *parser, what string, name *yamldoc.Node, known ...map[string]*T) {
	if name.Kind == yamldoc.Null {
		p.problems.Add(name, "this needs the name of the %s", what)
	}
	if !name.IsScalar() || p.trusting || p.problems.Full() {
		return
	}
	var names []string
	for _, some := range known {
		names = slices.AppendSeq(names, maps.Keys(some))
	}
	if slices.Sort(names); len(names) == 0 {
		p.problems.Add(name, "unknown %s %s; define it under `%[1]ss:`", what, name)
	} else {
		p.problems.Add(name, "unknown %s %s; %s", what, name, yamldoc.Hint(name.Text, names))
	}
}
