package egress

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/runmesh/runmesh/services/internal/config"
)

// AnyHost is the rule for every public host.
const AnyHost = "*"

// Rule allows a set of hosts.
type Rule struct {
	// Headers are templates, which are added to each request.
	Headers map[string]string

	pattern Pattern
	anyHost bool
}

// Policy is where one sandbox may connect. The zero value allows nothing.
type Policy struct {
	// rules has the narrowest first.
	rules       []Rule
	allow, deny []netip.Prefix
}

// Allow adds a rule for a pattern or for AnyHost.
func (p *Policy) Allow(hosts string, headers map[string]string) (err error) {
	rule := Rule{Headers: headers, anyHost: hosts == AnyHost}
	if !rule.anyHost {
		if rule.pattern, err = ParsePattern(hosts); err != nil {
			return err
		}
	}
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %.80q must have a plain name, and a value on one line", name)
		}
	}
	p.rules = append(p.rules, rule)
	// Of the patterns that match one host, the one with the longer name has fewer others.
	slices.SortStableFunc(p.rules, func(a, b Rule) int {
		return cmp.Or(cmp.Compare(len(b.pattern.name), len(a.pattern.name)), cmp.Compare(b.pattern.port, a.pattern.port))
	})
	return nil
}

// SetSubnets takes the ranges whose addresses need no rule, and those that no rule opens.
func (p *Policy) SetSubnets(allow, deny []string) error {
	var all []netip.Prefix
	for _, text := range slices.Concat(allow, deny) {
		var subnet config.Subnet
		if err := subnet.UnmarshalText([]byte(text)); err != nil {
			return err
		}
		all = append(all, subnet.Prefix)
	}
	p.allow, p.deny = all[:len(allow)], all[len(allow):]
	return nil
}

// Match returns the narrowest rule for a host, or a RefusedError.
func (p *Policy) Match(host Host) (Rule, error) {
	for _, rule := range p.rules {
		if rule.anyHost || rule.pattern.Matches(host) {
			return rule, nil
		}
	}
	if address, err := netip.ParseAddr(host.name); err == nil && within(p.allow, address) {
		return Rule{}, nil
	}
	return Rule{}, Refuse("%s is not among the sandbox's hosts; add it to sandbox.network.allow", host)
}

// Knows reports whether any port of a name is allowed.
func (p *Policy) Knows(name Host) bool {
	return slices.ContainsFunc(p.rules, func(rule Rule) bool {
		name.port = rule.pattern.port
		return rule.anyHost || rule.pattern.Matches(name)
	})
}

// Ports returns those of HTTP and HTTPS, and all that the rules name.
func (p *Policy) Ports() []uint16 {
	ports := []uint16{80, 443}
	for _, rule := range p.rules {
		if port := rule.pattern.port; port != 0 && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// Empty reports whether the policy allows nothing.
func (p *Policy) Empty() bool {
	return len(p.rules)+len(p.allow) == 0
}

// AddsHeaders reports whether any rule does.
func (p *Policy) AddsHeaders() bool {
	return slices.ContainsFunc(p.rules, func(rule Rule) bool { return len(rule.Headers) > 0 })
}

// Refuse returns a RefusedError.
func Refuse(format string, args ...any) error {
	return RefusedError{fmt.Errorf(format, args...)}
}

func within(subnets []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(address) })
}
