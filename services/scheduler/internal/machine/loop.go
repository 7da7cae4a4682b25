package machine

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// loopStep is a `loop` step. Its one open list is the pass that is running, or else the next.
type loopStep struct {
	plainStep
	loop *workflow.Loop

	// most is the count of passes at which it ends.
	most    int
	results []string
	size    int
	failure *corev1.Error
	// resumeTime is when the next pass may begin.
	resumeTime time.Time
}

func (l *loopStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	if l.loop.Times == nil {
		return strconv.Itoa(l.loop.Max), nil
	}
	times, err := l.loop.Times.JSON(variables)
	if err != nil {
		return "", t.expressionError(fmt.Errorf("times: %w", err))
	}
	if count, err := workflow.Passes(times, t.limits); count > t.limits.Items {
		return "", fault.Workflow(fault.TooLarge, "%v", err)
	} else if err != nil {
		return "", t.expressionError(err)
	}
	return times, nil
}

func (l *loopStep) begin(s *State, input string) {
	l.most, _ = strconv.Atoi(input)
	l.openPass(s)
}

func (l *loopStep) openPass(s *State) {
	index := len(l.results)
	s.openList(fmt.Sprintf("%s[%d]", l.path, index), l.loop.Steps, l.step, l.bindings().with("pass", l.pass(index)))
}

func (l *loopStep) pass(index int) string {
	return jsontext.Object(member("index", strconv.Itoa(index)), member("previous", l.last()))
}

func (l *loopStep) last() string {
	if len(l.results) == 0 {
		return jsontext.Null
	}
	return l.results[len(l.results)-1]
}

func (l *loopStep) listEnded(s *State, pass *list) {
	if l.failure = pass.err(); l.failure == nil {
		l.results, l.size = append(l.results, pass.output()), l.size+len(pass.output())
		l.resumeTime = s.time.Add(l.loop.Delay)
		l.openPass(s)
	}
}

// pausing reports whether the loop is in its delay between two passes.
func (l *loopStep) pausing() bool {
	return l.loop.Delay > 0 && len(l.results) > 0 && len(l.lists) > 0 && !l.lists[0].begun
}

func (l *loopStep) wait() wait {
	if !l.pausing() {
		return wait{}
	}
	return wait{kind: "timer", end: l.resumeTime}
}

func (l *loopStep) advance(t *transition) {
	for l.failure == nil {
		pass := l.lists[0]
		if !pass.begun && (l.endIfOver(t, pass) || l.pausing() && !t.due(l.resumeTime)) || !t.advanceList(pass) {
			return
		}
	}
	t.failStep(l.step, l.failure)
}

// endIfOver ends the loop if the next pass is not to run, and reports whether it did.
func (l *loopStep) endIfOver(t *transition, next *list) bool {
	reason, err := l.exitReason(next)
	switch failure := cmp.Or(t.expressionError(err), t.checkSize("the loop's output", l.size)); {
	case failure != nil:
		t.failStep(l.step, failure)
	case reason == "":
		return false
	default:
		t.completeStep(l.step, jsontext.Object(
			member("iterations", strconv.Itoa(len(l.results))), member("exit_reason", jsontext.Of(reason)),
			member("last", l.last()), member("results", jsontext.Array(l.results...)),
		))
	}
	return true
}

func (l *loopStep) exitReason(next *list) (string, error) {
	variables := next.variables()
	if passes := len(l.results); l.loop.Until != nil && passes > 0 {
		variables["pass"] = expr.FromJSON(l.pass(passes - 1))
		if holds, err := l.loop.Until.Holds(variables); holds || err != nil {
			return "until", err
		}
	}
	switch holds, err := l.loop.While.Holds(variables); {
	case !holds || err != nil:
		return "while", err
	case len(l.results) < l.most:
		return "", nil
	case l.loop.Times != nil:
		return "times", nil
	default:
		return "max", nil
	}
}
