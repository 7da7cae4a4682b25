package workflow

import (
	"fmt"
	"slices"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

var variables = []string{"input", "steps", "run"}

// runMembers are the keys of the variable `run`.
var runMembers = []string{"id", "tenant", "attachments"}

// place is a point in a list of steps, which decides what an expression there can read.
type place struct {
	// ids are those of every step in the list.
	ids []string
	// finished is how many of them come before this point.
	finished int
}

func (p place) checkMember(variable, member string) error {
	switch {
	case variable == "run" && !slices.Contains(runMembers, member):
		return fmt.Errorf("run has no %q; %s", member, yamldoc.Hint(member, runMembers))
	case variable != "steps" || slices.Contains(p.ids[:p.finished], member):
		return nil
	case slices.Contains(p.ids, member):
		return fmt.Errorf("the step %q cannot have finished here; only earlier steps can be read", member)
	default:
		return fmt.Errorf("unknown step %q among the earlier ones; %s", member, yamldoc.Hint(member, p.ids[:p.finished]))
	}
}
