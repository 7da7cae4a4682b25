package machine

import (
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// list is one execution of a list of steps. It is also the variable `steps` for them.
type list struct {
	// prefix is the path of its steps, without their ids.
	prefix      string
	definitions []*workflow.Step
	strategy    workflow.Strategy
	// owner is the step that the list belongs to, and is nil at the top.
	owner    *step
	outer    *list
	bindings bindings
	// item is the list's place among those of a map.
	item    int
	salvage salvage

	// unmet has, for each step, how many of its needs have not ended, and ready the steps that have
	// none and have not started.
	unmet []int
	ready []int
	open  []*step
	ended map[string]*step
	// decider is the step that ended the list early: the first to fail, or a race's winner.
	decider *step

	begun, done bool
	// closed makes the steps that never ended read as null, for the run's handlers.
	closed bool
	// growing is set for a program's list, which never ends by itself.
	growing bool
}

// container is a kind of step that has lists.
type container interface {
	// listEnded is told of a list that has run its course. It is part of the fold.
	listEnded(s *State, l *list)
}

// openList is part of the fold. A list does nothing until it is advanced.
func (s *State) openList(prefix string, steps []*workflow.Step, owner *step, b bindings) *list {
	l := &list{prefix: prefix, definitions: steps, owner: owner, bindings: b, ended: map[string]*step{}}
	if owner != nil {
		l.outer = owner.list
	}
	s.enter(l)
	return l
}

// enter makes a list one of the open ones. Its steps that have not ended are yet to start.
func (s *State) enter(l *list) {
	l.unmet, l.ready = make([]int, len(l.definitions)), nil
	for i, definition := range l.definitions {
		for _, needed := range definition.Needs {
			if l.ended[l.definitions[needed].ID] == nil {
				l.unmet[i]++
			}
		}
		if l.unmet[i] == 0 && l.ended[definition.ID] == nil {
			l.ready = append(l.ready, i)
		}
	}
	if l.owner != nil {
		l.owner.lists = append(l.owner.lists, l)
	}
	s.lists[l.prefix] = l
}

func (l *list) pathOf(definition *workflow.Step) string {
	return strings.TrimPrefix(l.prefix+"."+definition.ID, ".")
}

// findReady returns the list of the step with a path, and its place among the ready ones, or -1.
func (s *State) findReady(path string) (*list, int) {
	l := s.lists[path[:max(strings.LastIndexByte(path, '.'), 0)]]
	if l == nil {
		return nil, -1
	}
	return l, slices.IndexFunc(l.ready, func(index int) bool { return l.pathOf(l.definitions[index]) == path })
}

// readyStep returns the definition of a step that can start, or nil.
func (s *State) readyStep(path string) *workflow.Step {
	if l, i := s.findReady(path); i >= 0 {
		return l.definitions[l.ready[i]]
	}
	return nil
}

// admit returns a new step for a path, or nil if no such step is ready.
func (s *State) admit(path string) *step {
	l, i := s.findReady(path)
	if i < 0 {
		return nil
	}
	definition := l.definitions[l.ready[i]]
	st := &step{
		definition: definition, path: path, list: l, startSeq: s.seq, startTime: s.time,
		repeatable: definition.Retry.Attempts > 1 || definition.Review != nil || definition.Kind == "code" || l.owner != nil && l.owner.repeatable,
	}
	if definition.OwnSandbox {
		st.sandbox = s.copyOf(s.sandboxOf(l.owner))
	}
	l.ready, l.open, l.begun = slices.Delete(l.ready, i, i+1), append(l.open, st), true
	s.open[path] = st
	return st
}

// dismiss takes an ended step out of its list, and ends the list if that was its last.
func (s *State) dismiss(st *step, how outcome) {
	delete(s.outputs, st.path)
	foldSalvage(st, how)
	s.dropAttempt(st, false)
	s.retire(st.sandbox)
	delete(s.open, st.path)
	l := st.list
	st.outcome, l.open = how, remove(l.open, st)
	if how != cancelled {
		l.ended[st.definition.ID] = st
		if l.decider == nil && (how == failed && l.strategy != workflow.AllSettled || how == completed && l.strategy == workflow.Race) {
			l.decider = st
		}
		for _, next := range st.definition.Next {
			if l.unmet[next]--; l.unmet[next] == 0 {
				l.ready = append(l.ready, next)
			}
		}
	}
	if l.growing {
		l.owner.kind.(*codeStep).resting = false
		return
	} else if len(l.open) > 0 || l.decider == nil && len(l.ended) < len(l.definitions) {
		return
	}
	l.done = true
	delete(s.lists, l.prefix)
	if l.owner != nil {
		l.owner.lists = remove(l.owner.lists, l)
		l.owner.kind.(container).listEnded(s, l)
	} else if s.ending != nil {
		s.bindError()
	}
}

func remove[T comparable](from []T, element T) []T {
	i := slices.Index(from, element)
	return slices.Delete(from, i, i+1)
}

// advanceList reports whether the list has ended.
func (t *transition) advanceList(l *list) bool {
	for i := 0; i < len(l.open) && l.decider == nil; {
		if !t.advanceStep(l.open[i]) {
			i++
		}
	}
	for l.decider == nil && len(l.ready) > 0 && !t.full() {
		definition := l.definitions[l.ready[0]]
		t.startStep(l, definition)
		if s := t.open[l.pathOf(definition)]; s != nil {
			t.advanceStep(s)
		}
	}
	if l.decider != nil {
		t.cancelList(l)
	}
	return l.done
}

func (t *transition) cancelList(l *list) {
	for len(l.open) > 0 {
		t.cancelStep(l.open[0])
	}
}

// err returns the error that ended the list, if one did. A nil list has none.
func (l *list) err() *corev1.Error {
	if l == nil || l.decider == nil {
		return nil
	}
	return l.decider.err
}

// output is that of the list's last step.
func (l *list) output() string {
	return l.ended[l.definitions[len(l.definitions)-1].ID].output.json
}

// outputsByID maps the id of each step that has ended to a value.
func (l *list) outputsByID(value func(*step) string) string {
	var members []jsontext.Member
	for _, definition := range l.definitions {
		if s := l.ended[definition.ID]; s != nil && !definition.Implied {
			members = append(members, member(definition.ID, value(s)))
		}
	}
	return jsontext.Object(members...)
}

// Keys implements expr.Members.
func (l *list) Keys() []string {
	var keys []string
	if l.outer != nil {
		keys = slices.DeleteFunc(l.outer.Keys(), func(id string) bool { return l.ended[id] != nil })
	}
	for _, definition := range l.definitions {
		if l.closed || l.ended[definition.ID] != nil {
			keys = append(keys, definition.ID)
		}
	}
	return keys
}

// Find implements expr.Members.
func (l *list) Find(id string) (expr.Value, bool) {
	switch s := l.ended[id]; {
	case s != nil:
		return s.output.get(), true
	case l.closed:
		return expr.FromJSON(jsontext.Null), slices.ContainsFunc(l.definitions, func(d *workflow.Step) bool { return d.ID == id })
	case l.outer != nil:
		return l.outer.Find(id)
	default:
		return nil, false
	}
}
