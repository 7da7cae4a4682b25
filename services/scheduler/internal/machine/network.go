package machine

import (
	"maps"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func networkSpec(network *workflow.Network) *sandboxv1.Network {
	if network == nil {
		return nil
	}
	spec := &sandboxv1.Network{}
	for _, rule := range network.Hosts {
		spec.Allow = append(spec.Allow, &sandboxv1.HostRule{Host: rule.Host, Headers: rule.Headers})
	}
	for _, subnet := range network.Subnets.Allow {
		spec.AllowSubnets = append(spec.AllowSubnets, subnet.String())
	}
	for _, subnet := range network.Subnets.Deny {
		spec.DenySubnets = append(spec.DenySubnets, subnet.String())
	}
	return spec
}

// sandboxEnv has the placeholders too, which to a command are variables like any other.
func (s *State) sandboxEnv() map[string]string {
	sandbox := s.definition.Sandbox
	if len(sandbox.Placeholders) == 0 {
		return sandbox.Env
	}
	env := maps.Clone(sandbox.Placeholders)
	maps.Copy(env, sandbox.Env)
	return env
}

// reachesOut reports whether a call runs a command that can change something beyond its sandbox.
func (s *State) reachesOut(c *call) bool {
	return s.sandboxFor(c.step, c.start).network.Open() && c.isCommand()
}

// recordRefusals tells of the connections that a command was refused.
func (t *transition) recordRefusals(c *call, refusals []*eventv1.SandboxRefused) {
	for _, refusal := range refusals {
		e := c.event()
		e.Payload = &eventv1.Event_SandboxRefused{SandboxRefused: refusal}
		t.emit(e)
	}
}
