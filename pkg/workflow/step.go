package workflow

import (
	"errors"
	"time"
)

// Step is an action with what any kind of step takes.
type Step struct {
	// ID is required. Expressions read the step's output as steps.ID.
	ID string `key:"id"`
	// Do is required.
	Do Action `key:",inline"`

	// DependsOn has the ids of the steps in its list that it follows. Nil follows the step above, and
	// an empty list starts at once.
	DependsOn []string `key:"needs"`
	// The step is skipped when When is false or Unless is true. The steps after it still run.
	When   Condition `key:"if"`
	Unless Condition

	Retry *Retry `key:"retry"`
	// Timeout is for each attempt. The default is 5m for [Run] and [Tool], and otherwise none.
	Timeout time.Duration `key:"timeout"`
	// ContinueOnError makes a failure the output {error}.
	ContinueOnError bool `key:"continue_on_error"`
	// OnInterrupt is what becomes of a call that a crash cut off: "retry", "fail" or "ask".
	OnInterrupt string `key:"on_interrupt"`

	// OutputSchema is a JSON Schema that the output must fit.
	OutputSchema any `key:"output_schema"`
	// Review has a person review the output when it holds. It can read `output`.
	Review Condition `key:"review"`
	// Sandbox is "own" for a private copy of the run's.
	Sandbox string `key:"sandbox"`
	// Label and Group are for the graph.
	Label string `key:"label"`
	Group string `key:"group"`
}

func (s Step) resolved() (Step, error) {
	if s.Do == nil {
		return s, errors.New("the step has no Do; give it an action, such as workflow.Run")
	}
	s.When = s.When.unless(s.Unless)
	return s, nil
}

// Action is what a step does: [Set], [Run], [Tool], [Agent], [Code], [Workflow], [Sequence], [Parallel],
// [Branch], [Loop], [Map], [Approval], [Wait], [Sleep], [Emit], [Log], [Metadata] or [Fail].
type Action interface{ action() }

func (Set) action()      {}
func (Run) action()      {}
func (Tool) action()     {}
func (Agent) action()    {}
func (Code) action()     {}
func (Workflow) action() {}
func (Sequence) action() {}
func (Parallel) action() {}
func (Branch) action()   {}
func (Loop) action()     {}
func (Map) action()      {}
func (Approval) action() {}
func (Wait) action()     {}
func (Sleep) action()    {}
func (Emit) action()     {}
func (Log) action()      {}
func (Metadata) action() {}
func (Fail) action()     {}
