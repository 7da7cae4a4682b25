package machine

import (
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// mostSteering bounds the messages that wait for one agent's next turn.
const mostSteering = 100

// Steer returns the event that gives a message to a running agent, by its id or its step's path. With
// neither, the run must have just one agent step under way.
func (s *State) Steer(id string, steered *eventv1.AgentSteered, now time.Time) ([]*eventv1.Event, error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	t := s.settled(now)
	var running []string
	for _, st := range s.openSteps() {
		if s.runningAgent(st.path) != nil {
			running = append(running, st.path)
		}
	}
	if id == "" && len(running) == 1 {
		id = running[0]
	}
	switch a := s.runningAgent(id); {
	case a == nil && len(running) == 0:
		return t.events, refuse(TooLate, "no agent of the run is running")
	case a == nil && id == "":
		return t.events, refuse(Invalid, "several agents are running; name one of %.500s", jsontext.Of(running[:min(len(running), 10)]))
	case a == nil:
		return t.events, refuse(TooLate, "no agent is running at %.200q; name one of %.500s", id, jsontext.Of(running[:min(len(running), 10)]))
	case len(a.steering) >= mostSteering:
		return t.events, refuse(TooMany, "%d messages already wait for the agent's next turn", mostSteering)
	default:
		e := a.event()
		e.Payload = &eventv1.Event_AgentSteered{AgentSteered: steered}
		t.emit(e)
		return t.events, nil
	}
}
