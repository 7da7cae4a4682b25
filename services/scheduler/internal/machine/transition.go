package machine

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/units"
)

// transition collects the events of one decision. Deciding code reads the state, and changes it
// only through emit.
type transition struct {
	*State
	now    time.Time
	events []*eventv1.Event
}

func (s *State) transition(now time.Time) *transition {
	// A run's time never goes back, though the next scheduler's clock may be behind.
	if now.Before(s.time) {
		now = s.time
	}
	return &transition{State: s, now: now.UTC()}
}

func (t *transition) emit(e *eventv1.Event) {
	e.RunId, e.Tenant, e.Workflow = t.id, t.tenant, t.definition.Name
	e.Seq, e.Time, e.Type = new(t.seq+1), timestamppb.New(t.now), event.TypeOf(e)
	if err := t.Fold(e); err != nil {
		panic(err)
	}
	t.events = append(t.events, e)
}

func (t *transition) since(start time.Time) *durationpb.Duration {
	return durationpb.New(t.now.Sub(start))
}

// endRun ends a run whose steps have ended.
func (t *transition) endRun() {
	output, err := t.runOutput()
	usage, duration := proto.CloneOf(t.usage), t.since(t.startTime)
	if err != nil {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_RunFailed{RunFailed: &eventv1.RunFailed{Error: err, Usage: usage, Duration: duration}}})
		return
	}
	t.emit(&eventv1.Event{Payload: &eventv1.Event_RunCompleted{RunCompleted: &eventv1.RunCompleted{
		Output: &corev1.Json{Text: output}, Usage: usage, Duration: duration,
	}}})
}

func (t *transition) runOutput() (string, *corev1.Error) {
	if err := t.root.err(); err != nil {
		return "", err
	}
	var output string
	var err error
	if template := t.definition.Output; template == nil {
		output = t.root.outputs()
	} else if output, err = template.JSON(t.variables(t.root)); err != nil {
		return "", t.expressionError(fmt.Errorf("output: %w", err))
	}
	return output, t.checkSize("the run's output", output)
}

func (t *transition) expressionError(err error) *corev1.Error {
	if errors.Is(err, expr.ErrTooLarge) {
		return fault.Workflow(fault.TooLarge, "%v: %v", err, config.TooLarge("it", "step_output", t.limits.StepOutput))
	}
	return fault.Workflow(fault.Expression, "%v", err)
}

func (t *transition) checkSize(what, output string) *corev1.Error {
	if units.Size(len(output)) > t.limits.StepOutput {
		return fault.Workflow(fault.TooLarge, "%v", config.TooLarge(what, "step_output", t.limits.StepOutput))
	}
	if err := jsontext.CheckDepth(output); err != nil {
		return fault.Workflow(fault.TooLarge, "%s: %v", what, err)
	}
	return nil
}
