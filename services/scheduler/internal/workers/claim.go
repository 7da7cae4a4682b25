package workers

import (
	"strconv"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
)

// Claim keeps a place for an attempt at the freest worker of this scheduler, so that the commit which makes
// the call also starts it. It finds none while earlier calls wait in the queue.
func (h *Hub) Claim(queue string, ticket *effectv1.Ticket) (worker string, giveUp func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var best *session
	most, serving := 0, h.serving[queueKey{ticket.GetTenant(), queue}]
	for _, s := range serving {
		if free := s.placesToClaim(); free > most {
			best, most = s, free
		}
	}
	if id := attemptID(ticket); best != nil && best.reserve(id) {
		return best.label(), func() { best.unreserve(id) }
	}
	for _, s := range serving {
		s.noteBacklog(true)
	}
	return "", nil
}

// label is what the journal calls the stream. assignmentOf reads it.
func (s *session) label() string {
	return s.worker.ID + "/" + strconv.FormatInt(s.number, 10)
}

func (s *session) placesToClaim() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.caughtUp || s.taking.Err() != nil {
		return 0
	}
	return s.capacity - s.busy
}

func (s *session) noteBacklog(waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caughtUp = !waiting
}
