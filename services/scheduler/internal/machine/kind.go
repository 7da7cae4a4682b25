package machine

import (
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// kind is the state and the rules of one attempt at one kind of step.
type kind interface {
	// prepare evaluates what the step needs in order to start, for step.started to hold.
	prepare(t *transition, variables expr.Variables) (input string, err *corev1.Error)
	// begin folds that input. It is not called when there is none.
	begin(s *State, input string)
	// fold applies a further event of the step, and reports whether the kind has such events.
	fold(s *State, e *eventv1.Event) bool
	// advance emits all that can happen to the step now, up to its end.
	advance(t *transition)
	// stop emits the kind's own last events, when the step is ended from outside.
	stop(t *transition, err *corev1.Error)
	// leave is the fold of the attempt's end. Another follows if it is retried.
	leave(s *State, retried bool)
	// timedByCall reports whether the step's time-out is, for now, not the machine's to keep.
	timedByCall() bool
}

func newKind(s *step) kind {
	plain := plainStep{s}
	switch action := s.definition.Action.(type) {
	case *workflow.Command:
		return &commandStep{plainStep: plain, command: action}
	case *workflow.Invoke:
		return &invokeStep{plainStep: plain, invoke: action}
	case *workflow.Delegate:
		return &agentStep{plainStep: plain, delegate: action}
	case *workflow.Code:
		return &codeStep{plainStep: plain, code: action}
	case *workflow.Task:
		return taskStep{plain}
	case *workflow.Sequence, *workflow.Parallel, *workflow.Branch:
		return &groupStep{plainStep: plain}
	case *workflow.Loop:
		return &loopStep{plainStep: plain, loop: action}
	case *workflow.Map:
		return &mapStep{plainStep: plain, each: action}
	case *workflow.Approval:
		return &approvalStep{plain, action}
	case *workflow.Wait:
		return &waitStep{plainStep: plain, action: action}
	case *workflow.Sleep:
		return &sleepStep{plainStep: plain, sleep: action}
	default:
		return instantStep{plain}
	}
}

// plainStep is what a kind does where it has no rule of its own.
type plainStep struct {
	*step
}

func (plainStep) prepare(*transition, expr.Variables) (string, *corev1.Error) { return "", nil }
func (plainStep) begin(*State, string)                                        {}
func (plainStep) fold(*State, *eventv1.Event) bool                            { return false }
func (plainStep) stop(*transition, *corev1.Error)                             {}
func (plainStep) leave(*State, bool)                                          {}
func (plainStep) timedByCall() bool                                           { return false }
