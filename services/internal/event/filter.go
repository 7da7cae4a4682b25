package event

import (
	"regexp"
	"slices"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// Filter chooses events by type. An empty one chooses none.
type Filter []string

var typePattern = regexp.MustCompile(`^(\*|([a-z0-9_-]+\.)+(\*|[a-z0-9_-]+))$`)

// IsPattern reports whether a text has the form of a type, DOMAIN.* or *.
func IsPattern(text string) bool {
	return typePattern.MatchString(text)
}

// Admits reports whether any of the patterns fits a type.
func (f Filter) Admits(eventType string) bool {
	return slices.ContainsFunc(f, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return pattern == eventType || wild && strings.HasPrefix(eventType, prefix)
	})
}

// Types returns those that this build knows, but for users' own.
func Types() []string {
	var types []string
	payloads := (*eventv1.Event)(nil).ProtoReflect().Descriptor().Oneofs().ByName("payload").Fields()
	for i := range payloads.Len() {
		if domain, name, ok := strings.Cut(string(payloads.Get(i).Name()), "_"); ok {
			types = append(types, domain+"."+name)
		}
	}
	return types
}
