package machine

import (
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// shortWait is not parked for, so that a server which one step starts outlasts a `sleep` or a retry's pause.
const shortWait = time.Minute

// parking is whether a run's sandboxes may have processes.
type parking struct {
	awake bool
	// parked is the event that ended them, until a call wakes one.
	parked *eventv1.Event
}

// parkTime is when the run will have waited for long enough, or zero.
func (s *State) parkTime() time.Time {
	if !s.parking.awake || event.Final(s.final) || s.snapshot == snapshotStarted || s.anyCall((*call).executing) {
		return time.Time{}
	}
	if next := s.timer(); !s.paused && !next.IsZero() && next.Before(s.time.Add(shortWait)) {
		return time.Time{}
	}
	return s.time.Add(s.definition.ParkAfter())
}

func (t *transition) parkIfWaiting() {
	if at := t.parkTime(); !t.more && !at.IsZero() && !t.now.Before(at) {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_SandboxParked{SandboxParked: &eventv1.SandboxParked{}}})
	}
}

func (s *State) parkChore() Chore {
	request := &brokerv1.ParkSandboxRequest{Tenant: s.tenant, RunId: s.id, WaitTime: s.parking.parked.GetTime()}
	for _, b := range s.sandboxes() {
		if b.asked || b == &s.sandbox {
			request.Names = append(request.Names, b.name)
		}
	}
	return Chore{ID: choreID("park", s.parking.parked), Park: request}
}
