package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// grants returns those from the first agent of the run at the top down to an agent of this run. For
// nil they end at the agent above this run, and are none if there is none.
func (s *State) grants(a *agent) []*corev1.Grant {
	if a == nil {
		return slices.Clip(s.started.GetParent().GetGrants())
	}
	return append(s.grants(a.parent), a.grant)
}

// ownGrant is what the run's own steps, and the hooks of its agents, act on.
func (s *State) ownGrant() *corev1.Grant {
	own := &corev1.Grant{RunId: s.id, Scopes: scope.All(), DelegateScopes: scope.All()}
	if above := s.grants(nil); len(above) > 0 {
		last := above[len(above)-1]
		own.Scopes, own.DelegateScopes, own.ExpireTime, own.Depth = last.GetDelegateScopes(), last.GetDelegateScopes(), last.GetExpireTime(), last.GetDepth()
		own.Offline = last.GetOffline()
	}
	return own
}

func (s *State) lineage(grants []*corev1.Grant) *corev1.Lineage {
	return &corev1.Lineage{Tenant: s.tenant, Principal: s.started.GetPrincipal(), RootRunId: s.rootID(), Grants: grants}
}

func (s *State) rootID() string {
	return cmp.Or(s.started.GetParent().GetRootRunId(), s.id)
}

// actor returns the agent whose call it is, or nil if it is the workflow's author's.
func (c *call) actor() *agent {
	if agents, ok := c.step.kind.(*agentStep); ok && event.Tool(c.start).GetPurpose() == "" {
		return agents.agentOf(c)
	}
	return nil
}

// authorize says on whose authority a request is made, and what it needs.
func (s *State) authorize(request *Call, c *call) {
	a := c.actor()
	if a == nil {
		request.Lineage = s.lineage(append(s.grants(nil), s.ownGrant()))
	} else {
		request.Lineage = s.lineage(s.grants(a))
	}
	switch {
	case c.start.GetSandboxCommandStarted() != nil:
		request.Ticket.Tool = workflow.RunCode
	case c.tool != nil && a.needsScope(c.tool, event.Tool(c.start).GetArguments().GetText()):
		request.Ticket.Tool = c.tool.Name
	}
}

// needsScope spares an agent the reading of its own saved results. The agent may be nil.
func (a *agent) needsScope(tool *workflow.Tool, arguments string) bool {
	readsSaved := a != nil && tool == workflow.Builtin(workflow.ReadFile) && slices.Contains(a.saved, decoded[fields](arguments).text("path"))
	return tool.NeedsScope() && !readsSaved
}

// checkScope is for a call that a model asks for.
func (a *agent) checkScope(tool *workflow.Tool, arguments string) *corev1.Error {
	if needed := scope.Tools.Of(tool.Name); a.needsScope(tool, arguments) && !scope.Set(a.grant.GetScopes()).Allows(needed) {
		return fault.Workflow(fault.Denied, "the agent %s lacks the scope %s", a.name, needed)
	}
	return nil
}

// checkOwnScope is for a call of the author's, which is bounded only in a run that an agent is above.
func (s *State) checkOwnScope(tool *workflow.Tool) *corev1.Error {
	switch own, needed := s.ownGrant(), scope.Tools.Of(tool.Name); {
	case tool.NeedsScope() && !scope.Set(own.GetScopes()).Allows(needed):
		return fault.Workflow(fault.Denied, "this run lacks the scope %s, which the agent above it may not pass on; see its delegate_scopes", needed)
	case tool.Connects() && own.GetOffline():
		return fault.Workflow(fault.Denied, "%s needs the network, and the boundary.network of an agent above this run is false", tool.Name)
	}
	return nil
}

// admit decides what an agent that is about to start may do, or says why it may not start.
func (a *agent) admit(t *transition, spawned *eventv1.AgentSpawned) *corev1.Error {
	definition, model := a.definition, t.started.GetModel()
	grant := &corev1.Grant{
		RunId: t.id, Agent: a.id, Name: a.name, Offline: definition.Boundary.Offline(),
		Depth: int32(t.limits.Depth), ExpireTime: timestamppb.New(t.now.Add(time.Duration(t.limits.AgentLife))),
	}
	ceiling, above := definition.Boundary.Scopes(), t.grants(a.parent)
	if len(above) > 0 {
		parent := above[len(above)-1]
		left := parent.GetExpireTime().AsTime().Sub(t.now)
		switch {
		case left <= 0:
			return a.refused("the scopes of the agent %s above it have ended (limits.agent_life)", parent.GetName())
		case parent.GetDepth() == 0:
			return a.refused("the agent %s may have no agent below it, by its boundary or by limits.depth", parent.GetName())
		}
		ceiling = ceiling.Intersect(parent.GetDelegateScopes())
		grant.Offline = grant.GetOffline() || parent.GetOffline()
		grant.Depth, grant.ExpireTime = parent.GetDepth()-1, timestamppb.New(t.now.Add(left/10*9))
	}
	if !definition.Boundary.Delegates() {
		grant.Depth = 0
	}
	grant.Scopes = t.definition.NamedScopes(definition, model).Intersect(ceiling)
	grant.DelegateScopes = t.definition.PassedScopes(definition, model).Intersect(ceiling)
	if missing := a.lacks(cmp.Or(model, definition.Model), grant); missing != nil {
		return a.refused("%s", strings.Join(missing, "; "))
	}
	if around := t.enclosing(a); a.sandbox == nil && a.mayUseSandbox() && !around.restorable() && !around.network.Same(t.definition.Sandbox.Network.Within(grant.GetScopes())) {
		return a.refused("its scopes give it another network, so it needs a copy of the sandbox, and there is no checkpoint to make one from")
	}
	if a.sandbox == nil && a.analyzes() && !t.enclosing(a).restorable() {
		return a.refused("it analyzes a copy of the sandbox, and there is no checkpoint to make one from")
	}
	spawned.Scopes, spawned.DelegateScopes, spawned.Depth, spawned.ExpireTime = grant.GetScopes(), grant.GetDelegateScopes(), grant.GetDepth(), grant.GetExpireTime()
	spawned.Offline = grant.GetOffline()
	if t.Identify != nil {
		spawned.Did = t.Identify(t.lineage(append(above, grant)))
	}
	return nil
}

// lacks says what an agent's definition asks for that it cannot have and cannot do without.
func (a *agent) lacks(model string, grant *corev1.Grant) (missing []string) {
	boundary, scopes := a.definition.Boundary, scope.Set(grant.GetScopes())
	needed := scope.ForModel(model)
	switch {
	case len(boundary.Scopes().Intersect(scope.Set{needed})) == 0:
		missing = append(missing, "its boundary.providers leave out the provider of "+model)
	case len(scopes.Intersect(scope.Set{needed})) == 0:
		missing = append(missing, "it lacks the scope "+needed+" for its model "+model)
	}
	if named := a.definition.Scopes; named != nil && len(named.Names(scope.Net)) > 0 && boundary.Offline() {
		missing = append(missing, "its boundary.network is false, and its scopes name "+scope.Net.Of(named.Names(scope.Net)[0]))
	}
	switch connecting := strings.Join(a.connecting(scopes), ", "); {
	case connecting == "":
	case boundary.Offline():
		missing = append(missing, "its boundary.network is false, and it needs the network for "+connecting)
	case grant.GetOffline():
		missing = append(missing, "the boundary.network of an agent above it is false, and it needs the network for "+connecting)
	}
	if len(a.definition.Subagents) > 0 && !boundary.Delegates() {
		missing = append(missing, "its boundary.delegation is false, and it has subagents")
	}
	return missing
}

// connecting names the agent's HTTP tools that some scopes let it call, and its remote MCP servers,
// which are asked for their tools whatever its scopes.
func (a *agent) connecting(scopes scope.Set) (names []string) {
	for _, tool := range a.definition.Tools {
		if tool.Connects() && scopes.Allows(scope.Tools.Of(tool.Name)) {
			names = append(names, "the tool "+tool.Name)
		}
	}
	for _, grant := range a.definition.Grants {
		if grant.Server.List.Connects() && a.definition.Runtime == nil {
			names = append(names, "the MCP server "+grant.Server.Name)
		}
	}
	return names
}

func (a *agent) refused(format string, args ...any) *corev1.Error {
	return fault.Workflow(fault.Denied, "the agent %s may not start: %s", a.name, fmt.Sprintf(format, args...))
}

// foldGrant also gives the agent a private copy of the sandbox if its scopes mean another network, or it only analyzes.
func (a *agent) foldGrant(s *State, spawned *eventv1.Event) {
	a.grant = event.Grant(spawned)
	if around, network := s.enclosing(a), s.definition.Sandbox.Network.Within(a.grant.GetScopes()); a.sandbox == nil && (a.analyzes() || !around.network.Same(network)) {
		a.sandbox = s.copyOf(around)
		a.sandbox.network = network
	}
}

// enclosing returns the sandbox that an agent works in unless it has a copy.
func (s *State) enclosing(a *agent) *sandbox {
	for above := a.parent; above != nil; above = above.parent {
		if above.sandbox != nil {
			return above.sandbox
		}
	}
	return s.sandboxOf(a.step.step)
}

func (a *agent) mayUseSandbox() bool {
	return len(a.definition.Grants) > 0 || slices.ContainsFunc(a.definition.Tools, func(tool *workflow.Tool) bool { return usesSandbox(tool) || tool.UsesSandbox })
}
