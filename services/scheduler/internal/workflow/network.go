package workflow

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const (
	denyAll  = "deny-all"
	allowAll = "allow-all"
	// mostHosts bounds the work for each connection, and the ports on which a sandbox is served.
	mostHosts = 256
)

// hostPattern is a name or an address, and then any port.
var hostPattern = regexp.MustCompile(`^(?:(?:\*\.)?[\pL\pN_-]+(?:\.[\pL\pN_-]+)*\.?|\[[0-9A-Fa-f:.]+\])(?::(\d+))?$`)

// Network is where a sandbox's commands may connect.
type Network struct {
	Hosts   []HostRule
	Subnets Subnets
}

// HostRule allows the hosts of a pattern.
type HostRule struct {
	Host    string
	Headers map[string]string `yaml:"headers" doc:"Headers that are added outside the sandbox. $NAME is a secret, and basic:USER:$NAME is HTTP Basic."`
}

// Subnets are rules about addresses.
type Subnets struct {
	Allow []config.Subnet `yaml:"allow" is:"subnets" doc:"Ranges whose addresses may be reached with no name."`
	Deny  []config.Subnet `yaml:"deny" is:"subnets" doc:"Ranges that are never reached, whatever name leads there."`
}

type networkSpec struct {
	Allow   *yamldoc.Node `yaml:"allow" is:"hosts" doc:"The hosts that may be reached, like api.example.com, *.example.com or * for every public one."`
	Subnets Subnets       `yaml:"subnets" doc:"Rules about addresses."`
}

// Open reports whether commands can reach anything. The network may be nil.
func (n *Network) Open() bool {
	return n != nil && len(n.Hosts)+len(n.Subnets.Allow) > 0
}

// parseNetwork returns nil for a sandbox that says nothing of its network.
func parseNetwork(node *yamldoc.Node, problems *yamldoc.Problems) *Network {
	switch {
	case node == nil || node.Kind == yamldoc.Null:
		return nil
	case node.Text == allowAll:
		return &Network{Hosts: []HostRule{{Host: "*"}}}
	case node.Text == denyAll:
		return &Network{}
	case node.Kind != yamldoc.Map:
		problems.Add(node, "expected %s, %s or a map with allow, found %s", denyAll, allowAll, node)
		return nil
	}
	var spec networkSpec
	yamldoc.Decode(node, &spec, problems)
	network := &Network{Subnets: spec.Subnets}
	for _, item := range slices.Concat(node.At("subnets", "allow").Items, node.At("subnets", "deny").Items) {
		if item.Kind == yamldoc.Null {
			problems.Add(item, "a subnet is empty; write it like 10.0.0.0/8")
		}
	}
	switch allow := spec.Allow; {
	case allow == nil || allow.Kind == yamldoc.Null:
	case allow.IsScalar():
		problems.Add(allow, "expected a list or a map of hosts, found %s", allow)
	case len(allow.Items)+len(allow.Fields) > mostHosts:
		problems.Add(allow, "a sandbox can have at most %d hosts; join some with a pattern like *.example.com", mostHosts)
	default:
		for _, host := range allow.Items {
			network.Hosts = append(network.Hosts, parseHostRule(host, &yamldoc.Node{}, problems))
		}
		for _, entry := range allow.Fields {
			network.Hosts = append(network.Hosts, parseHostRule(entry.Key, entry.Value, problems))
		}
	}
	return network
}

func parseHostRule(host, settings *yamldoc.Node, problems *yamldoc.Problems) HostRule {
	if !isHostPattern(host.Text) {
		problems.Add(host, `%s is not a host; write it like api.example.com, "*.example.com" or example.com:8443, with no scheme or path`, host)
	}
	rule := HostRule{Host: host.Text}
	yamldoc.Decode(settings, &rule, problems)
	checkHeaders(settings, problems)
	return rule
}

func isHostPattern(text string) bool {
	match := hostPattern.FindStringSubmatch(text)
	if match == nil || match[1] == "" {
		return match != nil || text == "*"
	}
	port, err := strconv.ParseUint(match[1], 10, 16)
	return err == nil && port > 0
}

// checkNetwork reads the network, and checks the variables that go with it.
func (s *Sandbox) checkNetwork(node *yamldoc.Node, problems *yamldoc.Problems) {
	s.Network = parseNetwork(s.NetworkNode, problems)
	var names []*yamldoc.Node
	for _, variable := range node.Entries("placeholders") {
		refuseExpression(variable.Value, "a placeholder", problems)
		names = append(names, variable.Key)
	}
	if len(s.Secrets) > 0 {
		names = append(names, node.At("secrets").Items...)
	}
	seen := map[string]bool{}
	for _, name := range names {
		checkVariableName(name, problems)
		if _, inEnv := s.Env[name.Text]; inEnv || seen[name.Text] {
			problems.Add(name, "the variable %s is set twice; keep it in one of env, placeholders and secrets", name)
		}
		seen[name.Text] = true
	}
}
