// Package workflow reads a workflow file into a checked definition.
package workflow

import (
	"iter"
	"slices"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Workflow is a definition. It never changes, so runs share it.
type Workflow struct {
	Name        string
	Version     string
	Description string
	Sandbox     Sandbox
	// InputSchema, OutputSchema, Concurrency and Budget are nil, and Timeout is 0, when the file has none.
	InputSchema  *schema.Schema
	OutputSchema *schema.Schema
	Concurrency  *Concurrency
	Budget       *config.Budget
	Timeout      time.Duration
	Triggers     []*Trigger
	// Redaction is nil when the file hides nothing.
	Redaction *corev1.Redaction

	// Steps is empty in a file that only lends its agents and tools.
	Steps      []*Step
	OnComplete []*Step
	OnError    []*Step
	Finally    []*Step
	// Output is nil when the run's output maps each step's id to its output.
	Output *expr.Template

	// Uses and Children are the references in `uses`, and those of child runs.
	Uses     []string
	Children []string
	// Roles are the names of the agents that a run must be lent. See Borrow.
	Roles []string

	servers map[string]*Server
	agents  map[string]*Agent
	tools   map[string]*Tool
	pinned  map[string]*Workflow
}

// Pinning returns the definition as a run has it whose references, and those of all below it, stand
// for some definitions.
func (w *Workflow) Pinning(pinned map[string]*Workflow) *Workflow {
	if len(pinned) == 0 {
		return w
	}
	own := *w
	own.pinned = pinned
	return &own
}

// everyStep includes the handlers, and the steps inside others.
func (w *Workflow) everyStep() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for todo := slices.Concat(w.Steps, w.OnComplete, w.OnError, w.Finally); len(todo) > 0 && yield(todo[0]); {
			todo = append(todo[1:], slices.Concat(bodiesOf(todo[0].Action)...)...)
		}
	}
}

// Assigns reports whether a step may give an agent a task. One whose `agent` is an expression may give any.
func (w *Workflow) Assigns(agent string) bool {
	for step := range w.everyStep() {
		if delegate, ok := step.Action.(*Delegate); ok {
			if name, err := delegate.Agent.Text(nil); err != nil || name == agent {
				return true
			}
		}
	}
	return false
}

// Concurrency bounds how many runs with the same key have calls in flight.
type Concurrency struct {
	// Key is nil when it is the workflow's name.
	Key   *expr.Template
	Limit int
}
