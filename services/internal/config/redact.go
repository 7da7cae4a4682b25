package config

import (
	"regexp"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Redact is what readers are not shown, as the config and workflow files write it.
type Redact struct {
	Keys        []string `yaml:"keys" doc:"Keys whose values are hidden, in any case and at any depth."`
	KeyPatterns []string `yaml:"key_patterns" doc:"RE2 patterns. The value of a key in which one is found is hidden."`
	Paths       []string `yaml:"paths" doc:"Places that are hidden, below input, output, metadata or steps.ID. * is any key, and a path passes through lists."`
	Events      []string `yaml:"events" doc:"Types of events whose content is hidden: a name, DOMAIN.* or *."`
}

// Rules returns nil when nothing is hidden.
func (r Redact) Rules() *corev1.Redaction {
	return redact.Union(&corev1.Redaction{Keys: r.Keys, KeyPatterns: r.KeyPatterns, Paths: r.Paths, Events: r.Events})
}

// CheckYAML refuses each rule that could hide nothing, since its author would not notice.
func (*Redact) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	for name, check := range map[string]func(*yamldoc.Node, *yamldoc.Problems){
		"keys": checkKey, "key_patterns": checkKeyPattern, "paths": checkPath, "events": checkEventType,
	} {
		for _, item := range node.At(name).Items {
			switch {
			case !item.IsScalar():
			case item.Kind == yamldoc.Null || item.Text == "" || strings.Contains(item.Text, "${{"):
				problems.Add(item, "an entry of redact.%s is plain text that is not empty, found %s", name, item)
			default:
				check(item, problems)
			}
		}
	}
}

// CheckYAML refuses paths into steps, since only a workflow knows which other outputs have a step's.
func (*Config) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, path := range node.At("redact").At("paths").Items {
		if redact.Split(path.Text)[0] == redact.Steps {
			problems.Add(path, "the server cannot hide %s, whose value is also in the outputs around that step; move the path to the workflow's redact, or use keys", path)
		}
	}
}

func checkKey(key *yamldoc.Node, problems *yamldoc.Problems) {
	// Escapes make a key longer in text.
	const longest = redact.LongestKey / 4
	switch {
	case len(key.Text) > longest:
		problems.Add(key, "a key may have %d bytes; match a longer one with key_patterns", longest)
	case strings.Contains(key.Text, "*"):
		problems.Add(key, "a key has no wildcards; move %s to key_patterns, as a regular expression", key)
	}
}

func checkKeyPattern(pattern *yamldoc.Node, problems *yamldoc.Problems) {
	if _, err := regexp.Compile(pattern.Text); err != nil {
		problems.Add(pattern, "%s is not an RE2 pattern: %s", pattern, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
}

func checkPath(path *yamldoc.Node, problems *yamldoc.Problems) {
	keys, starts := redact.Split(path.Text), []string{redact.Input, redact.Output, redact.Metadata, redact.Steps}
	switch {
	case !slices.Contains(starts, keys[0]):
		problems.Add(path, "the path %s must start with input, output, metadata or steps.ID", path)
	case slices.ContainsFunc(keys, func(key string) bool { return key == "" || key != redact.AnyKey && strings.ContainsAny(key, "*[]") }):
		problems.Add(path, "the path %s must be keys or * joined by dots; it passes through lists by itself", path)
	}
}

func checkEventType(pattern *yamldoc.Node, problems *yamldoc.Problems) {
	if !event.IsPattern(pattern.Text) {
		problems.Add(pattern, "%s is not an event type; write it like custom.billing, custom.billing.* or *", pattern)
	} else if known := event.Types(); !strings.HasPrefix(pattern.Text, "custom.") && !slices.ContainsFunc(known, event.Filter{pattern.Text}.Admits) {
		problems.Add(pattern, "no event has the type %s; %s", pattern, yamldoc.Hint(pattern.Text, known))
	}
}
