package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/scheduler/internal/recording"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Replayed is how a recording fared.
type Replayed = recording.Replayed

// Replay plays a recording against the workflow that it names, with no server. Source returns the file of
// a workflow: that one, and those that it uses or is lent agents by.
func Replay(text []byte, source func(name string) (string, error), limits config.Limits) (Replayed, error) {
	decoded, err := plaintext.Decode(text)
	if err != nil {
		return Replayed{}, fmt.Errorf("the recording is damaged: %w", err)
	}
	recorded, err := recording.Read(decoded, limits)
	if err != nil {
		return Replayed{}, err
	}
	definition, err := link(recorded.Workflow, source, limits, nil)
	if err != nil {
		return Replayed{}, err
	}
	lent := map[string]*workflow.Agent{}
	for _, loan := range recorded.Loans {
		lender, err := link(loan.Workflow, source, limits, nil)
		if err != nil {
			return Replayed{}, err
		}
		if lent[loan.Role] = lender.Agent(loan.Agent); lent[loan.Role] == nil {
			return Replayed{}, fmt.Errorf("the workflow %s has no agent %q to lend", loan.Workflow, loan.Agent)
		}
	}
	if definition, err = definition.Borrow(lent); err == nil && recorded.Workspace {
		definition, err = definition.WithWorkspace()
	}
	if err != nil {
		return Replayed{}, err
	}
	return recorded.Replay(definition, limits)
}

// link takes the names of the files that are waiting for this one.
func link(ref string, source func(name string) (string, error), limits config.Limits, users []string) (*workflow.Workflow, error) {
	name, _, _ := strings.Cut(ref, "@")
	if pattern, known := workflow.Patterns()[name]; known {
		return pattern.Definition, nil
	} else if slices.Contains(users, name) {
		return nil, fmt.Errorf("the workflow %s uses itself, through the files that it uses", name)
	}
	text, err := source(name)
	if err != nil {
		return nil, err
	}
	return workflow.Parse(text, limits, func(used string) (*workflow.Workflow, error) { return link(used, source, limits, append(users, name)) })
}
