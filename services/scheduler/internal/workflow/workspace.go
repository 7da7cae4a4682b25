package workflow

import (
	"fmt"
	"time"
)

const (
	// WorkspaceStep is the id of the step that unpacks a run's workspace.
	WorkspaceStep = "_workspace"
	// WorkspaceFile is the archive's name in /mnt/files.
	WorkspaceFile = ".workspace.tar.gz"
)

// WithWorkspace returns the definition as a run has it that was given a workspace, in which all steps follow one that unpacks it.
func (w *Workflow) WithWorkspace() (*Workflow, error) {
	unpack := &Step{
		ID: WorkspaceStep, Kind: "run", Retry: Retry{Attempts: 1}, OnInterrupt: Repeat, Timeout: time.Hour, Implied: true,
		Action: &Command{Shell: []string{"sh", "-e"}, Script: `tar -xzof "$RUNMESH_FILES/` + WorkspaceFile + `"`},
	}
	shifted := func(places []int) (moved []int) {
		for _, place := range places {
			moved = append(moved, place+1)
		}
		return moved
	}
	own := *w
	own.Steps = []*Step{unpack}
	for i, written := range w.Steps {
		if written.ID == WorkspaceStep {
			return nil, fmt.Errorf("the workflow %s has a step %s, which is the id of the one that unpacks a workspace; rename it", w.Name, WorkspaceStep)
		}
		step := *written
		if step.Needs, step.Next = shifted(step.Needs), shifted(step.Next); step.Needs == nil {
			step.Needs, unpack.Next = []int{0}, append(unpack.Next, i+1)
		}
		own.Steps = append(own.Steps, &step)
	}
	return &own, nil
}
