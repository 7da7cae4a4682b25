package machine

import (
	"maps"
	"slices"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// carry records the results that the calls in flight at the cut came to have, so that they are not
// made twice. A fork leaves out those that changed files, which are to be as they were.
func (s *State) carry(history []*eventv1.Event, cut int, retry bool) (events []*eventv1.Event) {
	var failed string
	if retry {
		_, failed = failureCut(history)
	}
	for _, i := range s.lastResults(history, cut) {
		e := history[i]
		result, _ := ResultAt(history, i)
		var c *call
		if st := s.open[e.GetStep()]; st != nil {
			c = st.call(e.GetCall().GetId())
		}
		switch {
		case c == nil || c.state != inFlight || c.local() || c.talks() || result.CutOff():
		case retry && (e.GetStep() == failed || result.Failure != nil || result.Exit.GetCode() != 0):
		case !retry && c.write.sandbox != nil:
		default:
			result.Ticket = ticketOf(c.start)
			events = append(events, s.Record(result, e.GetTime().AsTime())...)
		}
	}
	return events
}

// lastResults returns the places of the events that end the last attempts of the calls which are open at the cut.
func (s *State) lastResults(history []*eventv1.Event, cut int) []int {
	last, over := map[string]int{}, map[string]bool{}
	for i := cut; i < len(history); i++ {
		e := history[i]
		switch st := s.open[e.GetStep()]; {
		case st == nil || over[st.path]:
		// An agent's next attempt has the same ids for other calls.
		case e.GetStepStarted().GetAttempt() == 1, e.GetStepRetrying() != nil && st.agentStep() != nil, e.GetApprovalResolved().GetDecision() == eventv1.Decision_DECISION_REVISED && e.GetCall() == nil:
			over[st.path] = true
		case st.call(e.GetCall().GetId()) != nil:
			if _, ends := ResultAt(history, i); ends {
				last[e.GetCall().GetId()] = i
			}
		}
	}
	return slices.Sorted(maps.Values(last))
}
