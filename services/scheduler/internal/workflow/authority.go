package workflow

import (
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Boundary is the outer limits of an agent and of all below it. What is nil sets none.
type Boundary struct {
	Network    *bool     `yaml:"network" doc:"When false, their sandboxes have no network, and they may have no HTTP tool or remote MCP server."`
	Delegation *bool     `yaml:"delegation" doc:"When false, no agent may start below it."`
	Providers  *[]string `yaml:"providers" doc:"The only providers whose models they may call."`
}

// Scopes returns all that lies within the boundary.
func (b Boundary) Scopes() scope.Set {
	within := scope.Set{scope.Tools.Of(scope.Any)}
	if !b.Offline() {
		within = append(within, scope.Net.Of(scope.Any))
	}
	if b.Providers == nil {
		return append(within, scope.Models.Of(scope.Any))
	}
	for _, provider := range *b.Providers {
		within = append(within, scope.Models.Of(provider))
	}
	return within
}

// Offline reports whether the boundary leaves no network.
func (b Boundary) Offline() bool {
	return b.Network != nil && !*b.Network
}

// Delegates reports whether the boundary lets agents start below.
func (b Boundary) Delegates() bool {
	return b.Delegation == nil || *b.Delegation
}

func (p *parser) readAuthority(agent *Agent, spec *agentSpec, node *yamldoc.Node) {
	agent.Scopes, agent.DelegateScopes, agent.Boundary = p.scopes(node, "scopes"), p.scopes(node, "delegate_scopes"), spec.Boundary
	for _, limit := range node.Entries("boundary") {
		p.refuseBlank(limit)
	}
	for _, provider := range listAt(node.At("boundary"), "providers") {
		if _, err := scope.Parse(scope.Models.Of(provider.Text)); err != nil || strings.Contains(provider.Text, "${{") {
			p.problems.Add(provider, "expected the name of a provider in the server's config, found %s", provider)
		}
	}
}

func (p *parser) scopes(agent *yamldoc.Node, key string) *scope.Set {
	field := agent.Field(key)
	if field.Key == nil {
		return nil
	}
	p.refuseBlank(field)
	var all scope.Set
	for _, item := range listAt(agent, key) {
		refuseExpression(item, "a scope", p.problems)
		parsed, err := scope.Parse(item.Text)
		if err != nil {
			p.problems.Add(item, "%v", err)
		}
		all = append(all, parsed...)
	}
	if len(all) > mostScopes {
		p.problems.Add(field.Key, "%s has %d scopes, and may have %d; use a wildcard", key, len(all), mostScopes)
		all = nil
	}
	return new(scope.Union(all))
}

// mostScopes keeps an agent's token small.
const mostScopes = 256

// refuseBlank is for a limit, which must not be taken as absent because its value was forgotten.
func (p *parser) refuseBlank(field yamldoc.Field) {
	if field.Value.Kind == yamldoc.Null {
		p.problems.Add(field.Key, "%s is empty; give it a value, such as [] for a list that allows nothing, or leave it out", field.Key.Text)
	}
}

// pureTools are the platform's own that change nothing outside the run.
var pureTools = []string{DelegateTask, AskUser, SendMessage, ReadMessages, ReportStatus, SaveResult}

// NeedsScope reports whether a call of the tool acts on the world.
func (t *Tool) NeedsScope() bool {
	lists := t.Server != nil && t.Remote == ""
	return !lists && (!t.Builtin || !slices.Contains(pureTools, t.Name))
}

// Connects reports whether the broker calls the tool over the network.
func (t *Tool) Connects() bool {
	return t.HTTP != nil || t.Server != nil && t.Server.URL != ""
}

// NamedScopes returns what an agent's definition names, in a run of this workflow. model is the one
// that replaces every agent's own, if any does.
func (w *Workflow) NamedScopes(agent *Agent, model string) scope.Set {
	if agent.Scopes != nil {
		return *agent.Scopes
	}
	models := []string{agent.Model}
	switch {
	case model != "":
		models = []string{model}
	case agent.Prepare != nil:
		models = []string{scope.Any}
	case agent.Context != nil && agent.Context.Model != "":
		models = append(models, agent.Context.Model)
	}
	named := w.sandboxScopes()
	for _, name := range models {
		named = append(named, scope.ForModel(name))
	}
	for _, tool := range agent.Tools {
		if tool.NeedsScope() {
			named = append(named, scope.Tools.Of(tool.Name))
		}
	}
	for _, grant := range agent.Grants {
		for _, pattern := range grant.Patterns {
			named = append(named, scope.Tools.Of(scope.Widen(pattern)))
		}
	}
	return scope.Union(named)
}

func (w *Workflow) sandboxScopes() scope.Set {
	named := w.Sandbox.Network.Scopes()
	for _, name := range w.Sandbox.Models {
		named = append(named, scope.ForModel(name))
	}
	return named
}

// Scopes returns what it takes to reach all that a network allows. The network may be nil.
func (n *Network) Scopes() scope.Set {
	if n == nil {
		return nil
	}
	var needed scope.Set
	for _, rule := range n.Hosts {
		host, _ := scope.ForHost(rule.Host)
		needed = append(needed, host)
	}
	for _, subnet := range n.Subnets.Allow {
		needed = append(needed, scope.Net.Of(subnet.String()))
	}
	return needed
}

// Within returns the part of a network that some scopes allow. The network may be nil.
func (n *Network) Within(scopes scope.Set) *Network {
	if len(scopes.Lacks(n.Scopes())) == 0 {
		return n
	}
	narrowed := &Network{Subnets: Subnets{Deny: n.Subnets.Deny}}
	for _, subnet := range n.Subnets.Allow {
		if scopes.Allows(scope.Net.Of(subnet.String())) {
			narrowed.Subnets.Allow = append(narrowed.Subnets.Allow, subnet)
		}
	}
	// Where two rules come to the same host, the narrower has the headers, as it would have had.
	rules := slices.SortedStableFunc(slices.Values(n.Hosts), func(a, b HostRule) int { return len(b.Host) - len(a.Host) })
	for _, rule := range rules {
		needed, port := scope.ForHost(rule.Host)
		for _, host := range scopes.Intersect(scope.Set{needed}).Names(scope.Net) {
			taken := slices.ContainsFunc(narrowed.Hosts, func(other HostRule) bool { return other.Host == host+port })
			if !taken && !strings.Contains(host, "/") {
				narrowed.Hosts = append(narrowed.Hosts, HostRule{Host: host + port, Headers: rule.Headers})
			}
		}
	}
	return narrowed
}

// Same reports whether two parts of one network allow the same. Either may be nil.
func (n *Network) Same(other *Network) bool {
	return slices.Equal(slices.Sorted(slices.Values(n.Scopes())), slices.Sorted(slices.Values(other.Scopes())))
}
