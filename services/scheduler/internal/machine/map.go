package machine

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// mapStep is a `map` step. It keeps a list open for as many items as may run at once.
type mapStep struct {
	plainStep
	each *workflow.Map

	// values has the items, and each one's output in its place once it has ended.
	values []string
	opened int
	size   int
	// tolerated are the items that have failed, and again those that a retry has yet to take up.
	tolerated, again []*list
	failure          *corev1.Error
}

func (m *mapStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	list, err := m.each.Items.JSON(variables)
	if err != nil {
		return "", t.expressionError(err)
	}
	items, err := jsontext.Items(list)
	if err != nil || list == jsontext.Null {
		return "", fault.Workflow(fault.Expression, "map needs a list, not %.80s", list)
	}
	if err := t.limits.CheckItems("the count of items", len(items)); err != nil {
		return "", fault.Workflow(fault.TooLarge, "%v", err)
	}
	return list, nil
}

func (m *mapStep) begin(s *State, input string) {
	m.values, _ = jsontext.Items(input)
	m.openItems(s)
}

// reopen has each item that failed go on from the step that did.
func (m *mapStep) reopen(s *State) {
	for _, l := range m.tolerated {
		s.take(l.salvage)
		delete(l.ended, l.decider.definition.ID)
		l.decider, l.done, m.size = nil, false, m.size-len(m.values[l.item])
	}
	m.again, m.tolerated = append(m.again, m.tolerated...), nil
	m.openItems(s)
}

func (m *mapStep) openItems(s *State) {
	for ; m.failure == nil && len(m.again) > 0 && len(m.lists) < m.each.Concurrency; m.again = m.again[1:] {
		s.enter(m.again[0])
	}
	for ; m.failure == nil && m.opened < len(m.values) && len(m.lists) < m.each.Concurrency; m.opened++ {
		b := m.bindings().with("item", m.values[m.opened]).with("index", strconv.Itoa(m.opened))
		s.openList(fmt.Sprintf("%s[%d]", m.path, m.opened), m.each.Steps, m.step, b).item = m.opened
	}
}

func (m *mapStep) listEnded(s *State, l *list) {
	switch err := l.err(); {
	case err == nil:
		m.values[l.item] = l.output()
	case len(m.tolerated) < m.each.Tolerate:
		m.values[l.item] = jsontext.Object(member("error", errorJSON(err)))
		m.tolerated = append(m.tolerated, l)
	default:
		m.failure = cmp.Or(m.failure, err)
	}
	m.size += len(m.values[l.item])
	m.openItems(s)
}

func (m *mapStep) advance(t *transition) {
	failure := func() *corev1.Error { return cmp.Or(m.failure, t.checkSize("the map's output", m.size)) }
	for i := 0; i < len(m.lists) && failure() == nil; {
		if !t.advanceList(m.lists[i]) {
			i++
		}
	}
	if err := failure(); err != nil {
		t.stopAttempt(m.step, err)
		t.failStep(m.step, err)
	} else if len(m.lists) == 0 {
		t.completeStep(m.step, jsontext.Array(m.values...))
	}
}
