package machine

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// A transition is cut at these bounds, so that a long stretch of steps with no calls is seen, and
// can be cancelled, as it goes.
const (
	mostEvents = 2000
	mostBytes  = 8 << 20
)

// transition collects the events of one decision. Deciding code reads the state, and changes it
// only through emit.
type transition struct {
	*State
	now time.Time
	// horizon is the time up to which timers have come due.
	horizon time.Time
	events  []*eventv1.Event
	size    int
	// more is set when there was more to do than one commit should hold.
	more bool
	// holding is set while steps may end and none may start.
	holding bool
	// wantsSlot is set when a call could not start for want of a slot.
	wantsSlot bool
	// stirred is set when one step has done what another, which was advanced before it, may wait for.
	stirred bool
	// forking is set in the transition that begins a fork's own history.
	forking bool
	// remark is the number of the one that causes the events, if any does.
	remark *int64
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
	e.Principal, e.TraceId, e.SpanId = t.started.GetPrincipal(), t.traceID, event.SpanID(e)
	e.Seq, e.Time, e.Type, e.Remark = new(t.seq+1), timestamppb.New(t.now), event.TypeOf(e), t.remark
	if err := t.Fold(e); err != nil {
		panic(err)
	}
	t.events, t.size = append(t.events, e), t.size+proto.Size(e)
	if t.unplaced != nil {
		t.place(t.unplaced)
	}
}

func (t *transition) since(start time.Time) *durationpb.Duration {
	return durationpb.New(t.now.Sub(start))
}

// full reports whether the transition should start no more steps.
func (t *transition) full() bool {
	if t.holding {
		return true
	}
	t.more = len(t.events) >= mostEvents || t.size >= mostBytes
	return t.more
}

// inTimeOrder advances once for each timer that has come due, and then up to now, so that timers
// which came due together, as after an outage, still take effect in their order.
func (t *transition) inTimeOrder(advance func()) {
	for reached := (time.Time{}); !event.Final(t.final) && !t.more && !reached.Equal(t.now); reached = t.horizon {
		if t.horizon = t.timer(); !t.horizon.After(reached) || t.horizon.After(t.now) {
			t.horizon = t.now
		}
		for t.stirred = true; t.stirred && !event.Final(t.final) && !t.more; {
			t.stirred = false
			advance()
		}
	}
}

// settled begins a transition by ending all that is already decided, such as a race's losers and
// steps past their time, so that none of them takes an input. It starts nothing, so a paused run
// can do it too.
func (s *State) settled(now time.Time) *transition {
	t := s.transition(now)
	t.holding = true
	t.inTimeOrder(func() {
		switch {
		case t.ending != nil:
			for _, handler := range t.ending.handlers() {
				t.advanceList(handler)
			}
		case t.due(t.deadline()):
			t.beginEnding(&eventv1.RunEnding{Error: t.timeoutError()})
		default:
			t.advanceList(t.main)
		}
	})
	t.holding = false
	return t
}

// due reports whether a time has come. A zero time never does.
func (t *transition) due(at time.Time) bool {
	return !at.IsZero() && !t.horizon.Before(at)
}

// expressionError is nil for a nil error.
func (t *transition) expressionError(err error) *corev1.Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, expr.ErrTooLarge):
		return fault.Workflow(fault.TooLarge, "%v: %v", err, config.TooLarge("it", "step_output", t.limits.StepOutput))
	default:
		return fault.Workflow(fault.Expression, "%v", err)
	}
}

func (t *transition) checkSize(what string, size int) *corev1.Error {
	if units.Size(size) > t.limits.StepOutput {
		return fault.Workflow(fault.TooLarge, "%v", config.TooLarge(what, "step_output", t.limits.StepOutput))
	}
	return nil
}

func (t *transition) checkOutput(what, output string, expected *schema.Schema) *corev1.Error {
	if err := t.checkSize(what, len(output)); err != nil {
		return err
	}
	if err := jsontext.CheckDepth(output); err != nil {
		return fault.Workflow(fault.TooLarge, "%s: %v", what, err)
	}
	if err := expected.Check(output); err != nil {
		return fault.Workflow(fault.InvalidOutput, "%s does not fit its schema: %v", what, err)
	}
	return nil
}
