package e2b

import (
	"maps"
	"slices"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
)

const allTraffic = "0.0.0.0/0"

// firewall is E2B's SandboxNetworkConfig. It allows whatever it does not deny, and there an allowed
// entry wins over a denied one, where ours is the other way round.
type firewall struct {
	AllowOut []string            `json:"allowOut,omitempty"`
	DenyOut  []string            `json:"denyOut,omitempty"`
	Rules    map[string][]object `json:"rules,omitempty"`
	// AllowPublicTraffic can be set only when a sandbox is made.
	AllowPublicTraffic *bool `json:"allowPublicTraffic,omitempty"`
	secrets            []string
}

func newFirewall(network *driver.Network) (*firewall, error) {
	policy, err := hosted.NewPolicy(config.E2BDriver, network)
	if err != nil {
		return nil, err
	}
	f := &firewall{Rules: map[string][]object{}, secrets: policy.Secrets()}
	for name, headers := range policy.Names {
		if len(headers) > 0 {
			f.Rules[name] = []object{{"transform": object{"headers": headers}}}
		}
	}
	if policy.Open {
		for _, denied := range policy.Deny {
			f.DenyOut = append(f.DenyOut, denied.String())
		}
		return f, nil
	}

	if len(policy.Names) > 0 && len(policy.Deny) > 0 {
		return nil, hosted.Unsupported(config.E2BDriver, "sandbox.network.subnets.deny beside allowed names, since at E2B a name wins; leave it out")
	}
	f.AllowOut, f.DenyOut = slices.Sorted(maps.Keys(policy.Names)), []string{allTraffic}
	for _, allowed := range policy.Allow {
		if slices.ContainsFunc(policy.Deny, allowed.Overlaps) {
			return nil, hosted.Unsupported(config.E2BDriver, "sandbox.network.subnets.deny within the allowed %s, since at E2B that wins; allow narrower ranges", allowed)
		}
		f.AllowOut = append(f.AllowOut, allowed.String())
	}
	return f, nil
}
