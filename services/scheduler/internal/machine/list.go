package machine

import (
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// list is steps that run one after another. It is also the variable `steps` for them.
type list struct {
	definitions []*workflow.Step
	// steps are those that have started, in order. Only the last can be open or have failed.
	steps     []*step
	completed map[string]*step
}

func newList(definitions []*workflow.Step) *list {
	return &list{definitions: definitions, completed: map[string]*step{}}
}

// advanceList reports whether the list has ended.
func (t *transition) advanceList(l *list) bool {
	for {
		if last := l.last(); last != nil && !t.advanceStep(last) {
			return false
		}
		next := l.next()
		if next == nil {
			return true
		}
		t.emit(&eventv1.Event{Step: next.ID, Payload: &eventv1.Event_StepStarted{StepStarted: &eventv1.StepStarted{Kind: next.Kind}}})
	}
}

func (l *list) last() *step {
	if len(l.steps) == 0 {
		return nil
	}
	return l.steps[len(l.steps)-1]
}

// next returns the step that may start now, if any.
func (l *list) next() *workflow.Step {
	if len(l.completed) < len(l.steps) || len(l.steps) == len(l.definitions) {
		return nil
	}
	return l.definitions[len(l.steps)]
}

// err returns the error of the step that failed, if one has.
func (l *list) err() *corev1.Error {
	return l.last().err
}

// outputs maps each step's id to its output.
func (l *list) outputs() string {
	members := make([]jsontext.Member, len(l.steps))
	for i, s := range l.steps {
		members[i] = jsontext.Member{Key: s.definition.ID, Value: s.output.json}
	}
	return jsontext.Object(members...)
}

// Keys implements expr.Members.
func (l *list) Keys() []string {
	keys := make([]string, len(l.completed))
	for i := range keys {
		keys[i] = l.definitions[i].ID
	}
	return keys
}

// Find implements expr.Members.
func (l *list) Find(id string) (expr.Value, bool) {
	s, ok := l.completed[id]
	if !ok {
		return nil, false
	}
	return s.output.get(), true
}
