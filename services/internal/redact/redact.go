// Package redact hides from readers what a run's rules and the server's name. It goes by key and
// place, so a value that was copied into other text is not found.
package redact

import (
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Mark stands in place of what is hidden.
const Mark = "[redacted]"

// Redactor applies some rules. It is safe for concurrent use, and a nil one hides nothing.
type Redactor struct {
	keys     []string
	patterns []*regexp.Regexp
	paths    paths
	events   event.Filter
}

// With returns a redactor that hides what this one does, and what more rules name. Those may be nil.
func (r *Redactor) With(rules *corev1.Redaction) *Redactor {
	if Union(rules) == nil {
		return r
	}
	var more Redactor
	if r != nil {
		more = Redactor{slices.Clip(r.keys), slices.Clip(r.patterns), slices.Clip(r.paths), slices.Clip(r.events)}
	}
	more.keys, more.events = append(more.keys, rules.GetKeys()...), append(more.events, rules.GetEvents()...)
	for _, source := range rules.GetKeyPatterns() {
		more.patterns = append(more.patterns, compile(source))
	}
	for _, path := range rules.GetPaths() {
		more.paths = append(more.paths, Split(path))
	}
	return &more
}

// New returns the redactor of some rules.
func New(rules *corev1.Redaction) *Redactor {
	return (*Redactor)(nil).With(rules)
}

// Union returns rules that hide all that any of some do, or nil if that is nothing.
func Union(all ...*corev1.Redaction) *corev1.Redaction {
	count := 0
	gather := func(of func(*corev1.Redaction) []string) (items []string) {
		for _, rules := range all {
			items = append(items, of(rules)...)
		}
		slices.Sort(items)
		count += len(items)
		return slices.Compact(items)
	}
	keys, patterns := gather((*corev1.Redaction).GetKeys), gather((*corev1.Redaction).GetKeyPatterns)
	paths, events := gather((*corev1.Redaction).GetPaths), gather((*corev1.Redaction).GetEvents)
	if count == 0 {
		return nil
	}
	return &corev1.Redaction{Keys: keys, KeyPatterns: patterns, Paths: paths, Events: events}
}

// ForHistory returns what a run's rules mean for the conversation that one of its steps leaves.
func ForHistory(rules *corev1.Redaction, step string) *corev1.Redaction {
	kept := &corev1.Redaction{Keys: rules.GetKeys(), KeyPatterns: rules.GetKeyPatterns(), Events: rules.GetEvents()}
	if r := New(rules); r != nil && r.paths.enter(step) {
		kept.Paths = []string{answers}
	}
	return Union(kept)
}

// compiled spares each read of a run the work, since a redactor is made for each.
var compiled, _ = lru.New[string, *regexp.Regexp](1024)

// compile takes a pattern that it cannot read as one that is found in every key.
func compile(source string) *regexp.Regexp {
	if known, ok := compiled.Get(source); ok {
		return known
	}
	expression, err := regexp.Compile(source)
	if err != nil {
		expression = regexp.MustCompile("")
	}
	compiled.Add(source, expression)
	return expression
}

func (r *Redactor) goesByKey() bool {
	return len(r.keys)+len(r.patterns) > 0
}

func (r *Redactor) hidesKey(key string) bool {
	return slices.ContainsFunc(r.keys, func(hidden string) bool { return strings.EqualFold(hidden, key) }) ||
		slices.ContainsFunc(r.patterns, func(hidden *regexp.Regexp) bool { return hidden.MatchString(key) })
}

// hidesPrinted reports whether the message of an exit_status error may quote what a key hides.
func (r *Redactor) hidesPrinted() bool {
	return r.hidesKey(stdoutKey) || r.hidesKey(stderrKey)
}

func (r *Redactor) hidesType(types ...string) bool {
	return slices.ContainsFunc(types, r.events.Admits)
}
