// Package workflow reads a workflow file into a checked definition.
package workflow

import (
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
}

// Concurrency bounds how many runs with the same key have calls in flight.
type Concurrency struct {
	// Key is nil when it is the workflow's name.
	Key   *expr.Template
	Limit int
}
