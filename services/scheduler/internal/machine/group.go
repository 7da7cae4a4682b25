package machine

import (
	"fmt"
	"strconv"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// groupStep is a `sequence`, `parallel` or `branch` step, which runs one list once.
type groupStep struct {
	plainStep
	// steps is nil in a branch of which no case matched.
	steps *list
}

// prepare gives the index of the list to run, of which only a branch has a choice.
func (g *groupStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	branch, ok := g.definition.Action.(*workflow.Branch)
	if !ok {
		return "0", nil
	}
	for i, c := range branch.Cases {
		if holds, err := c.When.Holds(variables); err != nil {
			return "", t.expressionError(fmt.Errorf("when: %w", err))
		} else if holds {
			return strconv.Itoa(i), nil
		}
	}
	return "", nil
}

func (g *groupStep) begin(s *State, input string) {
	open := func(steps []*workflow.Step) { g.steps = s.openList(g.path, steps, g.step, g.bindings()) }
	switch action := g.definition.Action.(type) {
	case *workflow.Sequence:
		open(action.Steps)
	case *workflow.Parallel:
		open(action.Steps)
		g.steps.strategy = action.Strategy
	case *workflow.Branch:
		index, _ := strconv.Atoi(input)
		open(action.Cases[index].Steps)
	}
}

func (*groupStep) listEnded(*State, *list) {}

func (g *groupStep) advance(t *transition) {
	switch l := g.steps; {
	case l == nil:
		t.completeStep(g.step, jsontext.Null)
	case !t.advanceList(l):
	case l.err() != nil:
		t.failStep(g.step, l.err())
	default:
		t.completeStep(g.step, g.result())
	}
}

func (g *groupStep) result() string {
	switch l := g.steps; l.strategy {
	case workflow.All:
		return l.outputsByID((*step).outputJSON)
	case workflow.AllSettled:
		return l.outputsByID(settlement)
	case workflow.Race:
		if l.decider == nil {
			return jsontext.Object()
		}
		return jsontext.Object(member(l.decider.definition.ID, l.decider.output.json))
	default:
		return l.output()
	}
}

func settlement(s *step) string {
	if s.outcome == failed {
		return jsontext.Object(member("status", `"failed"`), member("error", errorJSON(s.err)))
	}
	return jsontext.Object(member("status", `"completed"`), member("output", s.output.json))
}
