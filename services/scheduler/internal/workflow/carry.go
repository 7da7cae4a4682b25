package workflow

import (
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// everyPlace stands in for paths that cannot be listed.
var everyPlace = []string{redact.Input, redact.Output, redact.Steps, redact.Arguments}

// RunRedaction returns the rules of a run that inherits some. It also takes the keys of all that it may
// start or use, and the paths of its steps' children, since their inputs and results are in its own events.
func (w *Workflow) RunRedaction(inherited *corev1.Redaction) *corev1.Redaction {
	all, anyPaths := []*corev1.Redaction{inherited, w.Redaction}, false
	for _, other := range w.pinned {
		all = append(all, &corev1.Redaction{Keys: other.Redaction.GetKeys(), KeyPatterns: other.Redaction.GetKeyPatterns()})
		anyPaths = anyPaths || len(other.Redaction.GetPaths()) > 0
	}
	if !anyPaths && len(inherited.GetPaths()) == 0 {
		return redact.Union(all...)
	}
	c := carrier{pinned: w.pinned, known: map[string][]string{}}
	if anyPaths {
		c.inCycle = everyPlace
	}
	return redact.Union(append(all, &corev1.Redaction{Paths: c.paths(w, inherited.GetPaths())})...)
}

// carrier takes paths up from child workflows to the steps that start them.
type carrier struct {
	pinned map[string]*Workflow
	known  map[string][]string
	// inCycle are the paths of a workflow that comes to start itself, and so has its values at any depth.
	inCycle []string
}

func (c carrier) paths(w *Workflow, inherited []string) []string {
	paths := slices.Concat(inherited, w.Redaction.GetPaths())
	for step := range w.everyStep() {
		invoke, ok := step.Action.(*Invoke)
		if !ok {
			continue
		}
		below, output := c.ofChild(invoke.Tool.Workflow), redact.Steps+"."+step.ID
		if len(below) == 0 {
			continue
		}
		// The child's error becomes the step's, and may be that of a step that it hides.
		paths = append(paths, output+"."+errorMessage)
		paths = append(paths, redact.Move(below, redact.Output, output)...)
		paths = append(paths, redact.Move(below, redact.Input, redact.Arguments+"."+step.ID)...)
		if invoke.PassesInput && invoke.With == nil {
			paths = append(paths, redact.Move(below, redact.Input, redact.Input)...)
		}
	}
	spread := w.spread(paths)
	if len(strings.Join(spread, "")) > 4*int(largestRedaction) {
		return append(redact.Move(paths, redact.Metadata, redact.Metadata), everyPlace...)
	}
	return spread
}

func (c carrier) ofChild(ref string) []string {
	if _, known := c.known[ref]; !known && c.pinned[ref] != nil {
		c.known[ref] = c.inCycle
		c.known[ref] = c.paths(c.pinned[ref], nil)
	}
	return c.known[ref]
}
