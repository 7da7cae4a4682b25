package workflow

import (
	"fmt"
	"slices"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// members has the keys of the variables whose keys are fixed.
var members = map[string][]string{
	"run":    {"id", "tenant", "attachments", "agents"},
	"call":   {"name", "args", "agent", "outcome", "result", "error"},
	"turn":   {"index", "agent", "text", "tool_calls", "usage", "messages"},
	"review": {"count", "comment", "data", "reviewer"},
	"pass":   {"index", "previous"},
	"error":  {"kind", "code", "message", "step", "subsystem"},
}

// place is a point in a workflow, which decides what an expression there can read.
type place struct {
	variables []string
	// order is that of the list which the point is in, and is nil outside any.
	order *order
	// index is the step of that list which the point belongs to, or afterAll.
	index int
	outer *place
	// unbound is set for a point from which any step may be read, and lent for one in a child run.
	unbound, lent bool
}

var (
	// anywhere is where an agent's expressions are compiled. Each step that uses it checks them again.
	anywhere = place{variables: []string{"input", "steps", "run", "item", "index", "pass", "error", "review"}, unbound: true}
	// inChild is where a lent agent works. There `input` and `steps` are the child's, which its author cannot mean.
	inChild = place{variables: []string{"run"}, lent: true}
)

const afterAll = -1

// with returns the same point with more variables.
func (p place) with(variables ...string) place {
	p.variables = slices.Clone(p.variables)
	for _, variable := range variables {
		if !slices.Contains(p.variables, variable) {
			p.variables = append(p.variables, variable)
		}
	}
	return p
}

// inside returns a point in a list that is at p.
func (p place) inside(o *order, index int) place {
	return place{variables: p.variables, order: o, index: index, outer: &p}
}

func (p place) checkMember(variable, member string) error {
	if known := members[variable]; known != nil && !slices.Contains(known, member) {
		return fmt.Errorf("%s has no %q; %s", variable, member, yamldoc.Hint(member, known))
	}
	if variable != "steps" || p.unbound {
		return nil
	}
	exists := false
	for at := &p; at.order != nil; at = at.outer {
		index, ok := at.order.indexes[member]
		if ok && at.order.precedes(index, at.index) {
			return nil
		}
		exists = exists || ok
	}
	if exists {
		return fmt.Errorf("the step %q cannot have finished here; only steps that this one follows or needs can be read", member)
	}
	var near []string
	for at := &p; at.order != nil; at = at.outer {
		near = append(near, at.order.ids...)
	}
	return fmt.Errorf("unknown step %q in this list or around it; %s", member, yamldoc.Hint(member, near))
}
