// Package scope is the algebra of what agents may do. A scope is KIND:NAME:ACTION, and the only
// wildcards are those under which two names are either nested or apart, so that an intersection is
// again a list of scopes.
package scope

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is what a scope is about.
type Kind string

// The kinds.
const (
	Tools  Kind = "tools"
	Models Kind = "models"
	Net    Kind = "net"
)

var actions = map[Kind]string{Tools: "invoke", Models: "call", Net: "connect"}

// Any is the name that stands for all of a kind.
const Any = "*"

// Of returns the scope for a tool, a provider or a host.
func (k Kind) Of(name string) string {
	if k == Net && name != Any {
		name = strings.ToLower(strings.TrimSuffix(name, "."))
	}
	return string(k) + ":" + name + ":" + actions[k]
}

// split keeps the colons of a name, which an IPv6 address has.
func split(scope string) (kind Kind, name, action string) {
	first, rest, _ := strings.Cut(scope, ":")
	if last := strings.LastIndexByte(rest, ':'); last >= 0 {
		return Kind(first), rest[:last], rest[last+1:]
	}
	return Kind(first), rest, ""
}

// Parse returns the scopes that an author's text stands for.
func Parse(text string) (Set, error) {
	if text == Any {
		return All(), nil
	}
	kind, name, action := split(text)
	wanted, known := actions[kind]
	switch {
	case !known || name == "":
		return nil, fmt.Errorf("%.80q is not a scope; write tools:NAME:invoke, models:PROVIDER:call or net:HOST:connect", text)
	case action != wanted && action != Any:
		return nil, fmt.Errorf("%.80q is not a scope; a scope for %s ends in :%s", text, kind, wanted)
	case kind == Net && name != Any && strings.Contains(strings.TrimPrefix(name, "*."), Any):
		return nil, fmt.Errorf("in %.80q, * can stand only for a whole host or for its start, as in *.example.com", text)
	case kind == Net && strings.Contains(name, ":") && !strings.HasSuffix(name, "]") && !strings.Contains(name, "/"):
		return nil, fmt.Errorf("%.80q has a port; name only the host, and leave its ports to sandbox.network", text)
	case kind != Net && strings.Contains(strings.TrimSuffix(name, Any), Any):
		return nil, fmt.Errorf("in %.80q, * can stand only at the end of the name, as in github.*", text)
	case kind == Models && strings.Contains(name, "/"):
		return nil, fmt.Errorf("%.80q names a model; name only its provider", text)
	}
	return Set{kind.Of(name)}, nil
}

// covers reports whether all that one scope allows, another does.
func covers(wide, narrow string) bool {
	kind, outer, _ := split(wide)
	other, inner, _ := split(narrow)
	switch {
	case kind != other:
		return false
	case outer == Any || outer == inner:
		return true
	case kind == Net:
		return strings.HasPrefix(outer, "*.") && strings.HasSuffix(inner, outer[1:])
	default:
		return strings.HasSuffix(outer, Any) && strings.HasPrefix(inner, strings.TrimSuffix(outer, Any))
	}
}

// Set is some scopes. An empty one allows nothing.
type Set []string

// All returns the set that allows everything.
func All() Set {
	return Set{Models.Of(Any), Net.Of(Any), Tools.Of(Any)}
}

// Union returns what any of some sets allows, in order, and with no scope that another covers.
func Union(sets ...Set) Set {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(sets...))))
	wide := slices.DeleteFunc(slices.Clone(all), func(scope string) bool { return !strings.Contains(scope, Any) })
	return slices.DeleteFunc(all, func(scope string) bool {
		return slices.ContainsFunc(wide, func(other string) bool { return other != scope && covers(other, scope) })
	})
}

// Allows reports whether the set covers a scope.
func (s Set) Allows(scope string) bool {
	return slices.ContainsFunc(s, func(wide string) bool { return covers(wide, scope) })
}

// Lacks returns the scopes of another set that this one does not cover.
func (s Set) Lacks(other Set) Set {
	return slices.DeleteFunc(slices.Clone(other), s.Allows)
}

// Intersect returns what both sets allow.
func (s Set) Intersect(other Set) Set {
	var both Set
	for _, pair := range [][2]Set{{s, other}, {other, s}} {
		for _, scope := range pair[0] {
			if pair[1].Allows(scope) {
				both = append(both, scope)
			}
		}
	}
	return Union(both)
}

// Names returns those of the set's scopes of a kind.
func (s Set) Names(kind Kind) []string {
	var names []string
	for _, scope := range s {
		if own, name, _ := split(scope); own == kind {
			names = append(names, name)
		}
	}
	return names
}

// ForModel returns the scope that a model's name needs. That is every provider for an alias, which
// can stand for any.
func ForModel(model string) string {
	provider, _, named := strings.Cut(model, "/")
	if !named {
		provider = Any
	}
	return Models.Of(Widen(provider))
}

// Widen returns the narrowest name for a scope that covers a pattern of tools or providers.
func Widen(pattern string) string {
	if start, _, wild := strings.Cut(pattern, Any); wild {
		return start + Any
	}
	return pattern
}

// ForHost returns the scope that a rule of a network policy needs, and the rule's port with its colon.
func ForHost(rule string) (scope, port string) {
	if last := strings.LastIndexByte(rule, ':'); last > strings.LastIndexByte(rule, ']') {
		rule, port = rule[:last], rule[last:]
	}
	return Net.Of(rule), port
}
