package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// mailbox has the events that were sent to a run and that no step has taken.
type mailbox struct {
	signals []*signal
	// keys are the idempotency keys of all that were ever sent.
	keys map[string]bool
}

type signal struct {
	seq     int64
	event   string
	payload lazyValue
}

func (m *mailbox) put(e *eventv1.Event) {
	received := e.GetSignalReceived()
	m.signals = append(m.signals, &signal{e.GetSeq(), received.GetEvent(), lazyValue{json: received.GetPayload().GetText()}})
	if key := received.GetIdempotencyKey(); key != "" {
		put(&m.keys, key, true)
	}
}

func (m *mailbox) take(seq int64) {
	m.signals = slices.DeleteFunc(m.signals, func(s *signal) bool { return s.seq == seq })
}

// Signal returns the events that deliver an event to the run, or none if its key has been seen. The
// step that has waited longest for it takes it at once, so that no later time-out can come between.
func (s *State) Signal(received *eventv1.SignalReceived, now time.Time) ([]*eventv1.Event, error) {
	if s.mailbox.keys[received.GetIdempotencyKey()] {
		return nil, nil
	}
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	if err := s.limits.CheckItems("the count of events that no step has taken", len(s.mailbox.signals)+1); err != nil {
		return nil, refuse(TooMany, "%v", err)
	}
	t := s.settled(now)
	t.emit(&eventv1.Event{Payload: &eventv1.Event_SignalReceived{SignalReceived: received}})
	latest := s.mailbox.signals[len(s.mailbox.signals)-1]
	for _, st := range s.openSteps() {
		if w, ok := st.kind.(*waitStep); ok && w.wants(latest) {
			w.consume(t, latest)
			break
		}
	}
	return t.events, nil
}

// waitStep is a `wait` step.
type waitStep struct {
	plainStep
	action *workflow.Wait
	event  string
	match  lazyValue
}

func (w *waitStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	name, err := w.action.Event.Text(variables)
	if err != nil {
		return "", t.expressionError(fmt.Errorf("event: %w", err))
	}
	if name == "" || len(name) > 256 {
		return "", fault.Workflow(fault.Expression, "an event's name must have 1 to 256 bytes, and %.80q does not", name)
	}
	match, err := w.action.Match.JSON(variables)
	if err != nil {
		return "", t.expressionError(fmt.Errorf("match: %w", err))
	}
	return jsontext.Object(member("event", jsontext.Of(name)), member("match", match)), nil
}

func (w *waitStep) begin(_ *State, input string) {
	members, _ := jsontext.Members(input)
	_ = json.Unmarshal([]byte(members[0].Value), &w.event)
	w.match.json = members[1].Value
}

func (w *waitStep) wait() wait {
	return wait{kind: "event", name: w.event, end: w.deadline()}
}

func (w *waitStep) wants(s *signal) bool {
	return s.event == w.event && (w.action.Match == nil || expr.Holds(s.payload.get(), w.match.get()))
}

// advance looks at the kept events only as the step starts: a later one is handed over by Signal.
func (w *waitStep) advance(t *transition) {
	if w.attemptSeq <= t.seq-int64(len(t.events)) {
		return
	}
	if i := slices.IndexFunc(t.mailbox.signals, w.wants); i >= 0 {
		w.consume(t, t.mailbox.signals[i])
	}
}

func (w *waitStep) consume(t *transition, s *signal) {
	t.emit(&eventv1.Event{Step: w.path, Payload: &eventv1.Event_SignalConsumed{SignalConsumed: &eventv1.SignalConsumed{SignalSeq: s.seq}}})
	t.completeStep(w.step, s.payload.json)
}
