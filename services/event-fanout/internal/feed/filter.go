package feed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Filter chooses events by type. An empty one chooses all.
type Filter []string

// A type that this build does not know is accepted, because a client may be newer than its server.
var typePattern = regexp.MustCompile(`^(\*|([a-z0-9_-]+\.)+(\*|[a-z0-9_-]+))$`)

// ParseFilter checks that each pattern is a type, DOMAIN.* or *.
func ParseFilter(patterns []string) (Filter, error) {
	for _, pattern := range patterns {
		if !typePattern.MatchString(pattern) {
			return nil, fmt.Errorf("%.100q is not an event type; write it like step.completed, step.* or *", pattern)
		}
	}
	return patterns, nil
}

func (f Filter) admits(eventType string) bool {
	return len(f) == 0 || slices.ContainsFunc(f, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return pattern == eventType || wild && strings.HasPrefix(eventType, prefix)
	})
}
