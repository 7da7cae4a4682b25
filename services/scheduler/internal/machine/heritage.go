package machine

import (
	"cmp"
	"maps"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// heritage is what a fork or a retry keeps of its source beside the history.
type heritage struct {
	amendment amendment
	// keyRun is the run whose idempotency keys a retry's calls have, and keys the same for each call that
	// was open when the history ended. Otherwise it is the run itself.
	keyRun string
	keys   map[string]string
	salvage
}

// amendment is what a fork changes for one agent.
type amendment struct {
	agent          string
	prompt, system *string
	feedback       string
}

// of returns the amendment if it is for an agent, and otherwise none.
func (m amendment) of(a *agent) amendment {
	if m.agent != a.id {
		return amendment{}
	}
	return m
}

// keyRunOf is empty for a call whose key is the run's own.
func (h *heritage) keyRunOf(c *call) string {
	return cmp.Or(h.keys[c.id()], h.keyRun)
}

// foldForked lets go of all that only the source has: its time, its costs, its slots, its brokers and its chores.
func (s *State) foldForked(forked *eventv1.RunForked) bool {
	source := forked.GetSource()
	s.startTime, s.usage, s.paused, s.leftovers, s.parking, s.snapshot = s.time, usage{}, false, nil, parking{}, snapshotNone
	if s.conversations, s.talks = nil, nil; !s.main.begun {
		s.slot = slot{}
	} else if s.slot.state != slotNone {
		s.slot.state = slotReleased
	}
	for _, b := range s.sandboxes() {
		b.asked, b.broker, b.placed, b.attempts, b.used = false, "", 0, 0, b.checkpoint.GetId() != ""
	}
	keys := map[string]string{}
	for _, st := range s.openSteps() {
		st.startTime, st.attemptTime = s.time, s.time
		for _, c := range st.calls {
			keys[c.id()] = cmp.Or(s.keyRunOf(c), source.GetRunId())
			if b := c.write.sandbox; b != nil {
				// Its changes are in no files here, unless a checkpoint was taken while it ran.
				c.write.number, c.write.joined = b.writes, b.checkpointSeq > c.start.GetSeq()
			}
		}
		if agents := st.agentStep(); agents != nil {
			agents.leaveSource(s)
		}
		if source.GetRetry() {
			s.forgive(st)
		}
	}
	if s.keys = keys; source.GetRetry() {
		s.keyRun = cmp.Or(s.keyRun, source.GetRunId())
		return true
	}
	s.keyRun, s.salvage = "", salvage{}
	return s.foldAmendment(forked)
}

func (s *State) foldAmendment(forked *eventv1.RunForked) bool {
	id := forked.GetSource().GetStep()
	if s.amendment.agent != id {
		s.amendment = amendment{agent: id}
	}
	m := &s.amendment
	m.prompt, m.system = cmp.Or(forked.Prompt, m.prompt), cmp.Or(forked.System, m.system)
	if !forked.GetKeepConversation() {
		m.feedback = cmp.Or(forked.GetFeedback(), m.feedback)
		return true
	}
	st := s.open[id]
	if st == nil || st.agentStep() == nil {
		return false
	}
	st.kind = &reviewStep{plainStep{st}, st.agentStep()}
	s.foldRevision(st, &eventv1.ApprovalResolved{Comment: forked.GetFeedback(), Approver: s.started.GetPrincipal()})
	return true
}

// leaveSource keeps an agent that has read a conversation from storing its own over what has come since.
func (st *agentStep) leaveSource(s *State) {
	switch c := st.conversation; {
	case c == nil:
	case st.talking() && c.recalled:
		st.conversation = nil
	default:
		st.conversation = s.conversationOf(c.conversationID)
	}
}

// forgive gives an open step of a retry its attempts back, and forgets the failures that would end it.
func (s *State) forgive(st *step) {
	if st.review.attempts = st.attempt - 1; st.kind == nil || st.failing() {
		st.review.attempts = st.attempt
	}
	for _, c := range st.calls {
		// The step may start again, though its definition has no `retry`.
		s.attempts[c.id()] = c.start.GetCall().GetAttempt()
		if c.failures, c.interruptions = 0, 0; c.child() != "" {
			put(&s.retries, c.id(), c.child())
		}
	}
	switch kind := st.kind.(type) {
	case *invokeStep:
		if kind.child != "" && st.failing() {
			put(&s.retries, kind.callID(), kind.child)
		}
	case *mapStep:
		kind.reopen(s)
	case *codeStep:
		kind.forgetFailures()
	case *agentStep:
		for _, a := range kind.agents {
			if a.turn != nil && !a.turn.ended {
				a.turn.forgive()
			}
		}
	}
}

func (u *turn) forgive() {
	maps.DeleteFunc(u.errands, func(_ string, done *errand) bool { return done.err != nil })
	if u.failure == nil {
		return
	}
	u.failure, u.asked = nil, u.answerSeq > 0
	for _, c := range u.toolCalls {
		if c.fatal {
			*c = toolCall{id: c.id, asked: c.asked, arguments: c.arguments, before: c.before}
		}
	}
}

// sourceOf returns the run that a call's child is to retry, or nil.
func sourceOf(c *call) *corev1.Source {
	if c.retries == "" {
		return nil
	}
	return &corev1.Source{RunId: c.retries, Retry: true}
}
