package machine

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Refusal is the error of an input that the run cannot take.
type Refusal struct {
	Reason  Reason
	Message string
}

// Reason is the kind of a Refusal.
type Reason int

// The reasons.
const (
	TooLate Reason = iota
	Unknown
	Forbidden
	TooMany
	Invalid
)

func (r *Refusal) Error() string { return r.Message }

func refuse(reason Reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

func (s *State) checkOpen() error {
	if event.Final(s.final) {
		return refuse(TooLate, "the run has ended")
	}
	return nil
}

// Record returns the events that say how an attempt ended, or none if the run has moved past it.
func (s *State) Record(result Result, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	if c := s.callOf(result.Ticket, inFlight); c != nil {
		t.record(c, result)
	}
	return t.events
}

// Assign returns events, the last of which starts an attempt if that still waits for a worker.
// A run that is paused, or has no slot, refuses, and its attempt goes on waiting.
func (s *State) Assign(ticket *effectv1.Ticket, worker string, now time.Time) ([]*eventv1.Event, error) {
	t := s.settled(now)
	c := s.callOf(ticket, queued)
	if c == nil {
		return t.events, nil
	}
	if s.paused || !t.hasSlot() {
		return t.events, errors.New("the run cannot start a call now")
	}
	started, taken := c.event(), proto.CloneOf(c.start.GetToolQueued())
	taken.Worker, started.Payload = worker, &eventv1.Event_ToolStarted{ToolStarted: taken}
	t.emit(started)
	return t.events, nil
}

// Cancel returns the events that cancel all that is open, and that end the run unless it has a
// `finally` to run. Without force, it only ends a pause once that has begun.
func (s *State) Cancel(cancellation *eventv1.Cancellation, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	if e := s.ending; event.Final(s.final) || e != nil && !cancellation.GetForce() && (e.cancellation != nil || e.finally != nil && e.finally.begun) {
		events, _ := s.Hold(false, cancellation.GetPrincipal(), now)
		return events
	}
	if t.beginEnding(&eventv1.RunEnding{Cancellation: cancellation}); len(s.ending.handlers()) == 0 {
		t.endRun(errCancelled)
	}
	return t.events
}

// Hold returns the event that pauses or resumes the run, or none if it is so already.
func (s *State) Hold(paused bool, principal string, now time.Time) ([]*eventv1.Event, error) {
	if err := s.checkOpen(); err != nil || s.paused == paused {
		return nil, err
	}
	t, hold := s.transition(now), &eventv1.RunHold{Principal: principal}
	if paused {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_RunPaused{RunPaused: hold}})
	} else {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_RunResumed{RunResumed: hold}})
	}
	return t.events, nil
}
