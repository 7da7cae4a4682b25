package machine

import (
	"encoding/json"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// sleepStep is a `sleep` step.
type sleepStep struct {
	plainStep
	sleep *workflow.Sleep
	end   time.Time
}

func (s *sleepStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	text, err := s.sleep.Duration.Text(variables)
	if err == nil {
		err = new(units.Duration).UnmarshalText([]byte(text))
	}
	return jsontext.Of(text), t.expressionError(err)
}

func (s *sleepStep) begin(_ *State, input string) {
	var duration units.Duration
	_ = json.Unmarshal([]byte(input), &duration)
	s.end = s.attemptTime.Add(time.Duration(duration))
}

func (s *sleepStep) wait() wait {
	return wait{kind: "timer", end: s.end}
}

func (s *sleepStep) advance(t *transition) {
	if t.due(s.end) {
		t.completeStep(s.step, jsontext.Null)
	}
}
