package machine

import (
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// setStep ends as soon as it starts, with its value.
type setStep struct {
	plainStep
	set *workflow.Set
}

func (s *setStep) advance(t *transition) {
	value, err := s.set.Value.JSON(t.variables(s.list))
	if err != nil {
		s.fail(t, t.expressionError(err))
		return
	}
	t.completeStep(s.step, value)
}
