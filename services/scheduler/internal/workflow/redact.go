package workflow

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// largestRedaction bounds what each commit of a run carries.
const largestRedaction = 8 * units.KiB

// outlet is a step's output, or the run's.
type outlet struct {
	name string
	// open is set for a program, whose steps are not known beforehand.
	open bool
	// around are the outlets that the engine copies it into, and inside those that it copies into this one.
	around, inside []copying
	// caught are the places that may come to have the message of its step's error.
	caught []copying
}

// copying says under which keys the outer of two outlets has the inner.
type copying struct {
	other *outlet
	keys  []string
}

// redaction adds to the file's paths those of the same values in enclosing and enclosed steps.
func (p *parser) redaction(spec config.Redact, node *yamldoc.Node) *corev1.Redaction {
	if len(spec.Paths) > 0 {
		outlets := p.definition.outlets()
		for _, item := range node.At("paths").Items {
			path := redact.Split(item.Text)
			named := slices.ContainsFunc(outlets, func(o *outlet) bool { _, ok := redact.Cut(path, redact.Split(o.name)); return ok || o.open })
			if !named && path[0] == redact.Steps && len(path) > 1 {
				p.problems.Add(item, "the path %s names no step; %s", item, yamldoc.Hint(path[1], stepIDs(outlets)))
			}
		}
		spec.Paths = p.definition.spread(spec.Paths)
	}
	rules := spec.Rules()
	if units.Size(proto.Size(rules)) > largestRedaction {
		p.problems.Add(node, "redact is over %s, with each path counted for every step that holds its value; use keys or key_patterns", largestRedaction)
	}
	return rules
}

// spread returns some paths, with those of the same values in the workflow's other outlets.
func (w *Workflow) spread(paths []string) []string {
	outlets, hidden := w.outlets(), map[hiding]bool{}
	for _, path := range paths {
		keys := redact.Split(path)
		for _, o := range outlets {
			if rest, ok := redact.Cut(keys, redact.Split(o.name)); ok {
				o.hide(rest, hidden)
			}
		}
	}
	paths = slices.Clone(paths)
	for h := range hidden {
		paths = append(paths, h.path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

type hiding struct {
	outlet *outlet
	path   string
}

func (o *outlet) hide(rest []string, hidden map[hiding]bool) {
	h := hiding{o, strings.Join(append([]string{o.name}, rest...), ".")}
	// Past this many the paths are over their limit anyway, and each loop around a step doubles its paths.
	if hidden[h] || len(hidden) > int(largestRedaction) {
		return
	}
	hidden[h] = true
	for _, outer := range o.around {
		outer.other.hide(slices.Concat(outer.keys, rest), hidden)
	}
	for _, place := range o.caught {
		place.other.hide(place.keys, hidden)
	}
	for _, inner := range o.inside {
		if left, ok := redact.Cut(rest, inner.keys); ok {
			inner.other.hide(left, hidden)
		}
	}
}

func stepIDs(outlets []*outlet) []string {
	var ids []string
	for _, o := range outlets[1:] {
		ids = append(ids, strings.TrimPrefix(o.name, redact.Steps+"."))
	}
	return ids
}

// outlets returns the run's, and then every step's.
func (w *Workflow) outlets() []*outlet {
	all := []*outlet{{name: redact.Output}}
	var visit func(outer *outlet, action Action, steps []*Step, keysOf func(index int) [][]string)
	visit = func(outer *outlet, action Action, steps []*Step, keysOf func(int) [][]string) {
		for i, step := range steps {
			inner := &outlet{name: redact.Steps + "." + step.ID}
			_, inner.open = step.Action.(*Code)
			inner.caught, all = catching(outer, inner, action, step), append(all, inner)
			for _, keys := range keysOf(i) {
				outer.inside, inner.around = append(outer.inside, copying{inner, keys}), append(inner.around, copying{outer, keys})
			}
			for _, body := range bodiesOf(step.Action) {
				visit(inner, step.Action, body, func(index int) [][]string { return keysIn(step.Action, body, index) })
			}
		}
	}
	visit(all[0], nil, slices.Concat(w.Steps, w.OnComplete, w.OnError, w.Finally), func(i int) [][]string {
		switch {
		case i < len(w.Steps) && w.Output == nil:
			return [][]string{{w.Steps[i].ID}}
		case i < len(w.Steps) && strings.Join(strings.Fields(w.Output.Written()), "") == "${{steps."+w.Steps[i].ID+"}}":
			return [][]string{{}}
		default:
			return nil
		}
	})
	return all
}

// errorMessage is where an output that stands for a failure has its message.
const errorMessage = "error.message"

// catching returns the places that may come to have the error of a step of some action.
func catching(outer, inner *outlet, action Action, step *Step) []copying {
	if step.ContinueOnError {
		return []copying{{inner, redact.Split(errorMessage)}}
	}
	if parallel, ok := action.(*Parallel); ok && parallel.Strategy == AllSettled {
		return []copying{{outer, redact.Split(step.ID + "." + errorMessage)}}
	}
	if each, ok := action.(*Map); ok && each.Tolerate > 0 {
		return append(slices.Clip(outer.caught), copying{outer, redact.Split(errorMessage)})
	}
	return outer.caught
}

func bodiesOf(action Action) (bodies [][]*Step) {
	switch action := action.(type) {
	case *Sequence:
		return append(bodies, action.Steps)
	case *Parallel:
		return append(bodies, action.Steps)
	case *Loop:
		return append(bodies, action.Steps)
	case *Map:
		return append(bodies, action.Steps)
	case *Branch:
		for _, c := range action.Cases {
			bodies = append(bodies, c.Steps)
		}
	}
	return bodies
}

// keysIn returns each place in an action's output that has the output of one step of its body.
func keysIn(action Action, body []*Step, index int) [][]string {
	parallel, together := action.(*Parallel)
	switch _, loops := action.(*Loop); {
	case together && parallel.Strategy == AllSettled:
		return [][]string{{body[index].ID, "output"}}
	case together:
		return [][]string{{body[index].ID}}
	case index < len(body)-1:
		return nil
	case loops:
		return [][]string{{"last"}, {"results"}}
	default:
		return [][]string{{}}
	}
}
