package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// conversation is a run's standing with one `conversation` key. A step asks for the key's one slot,
// reads the history, and has it to itself until it ends. The history is then stored, and only then
// is the slot given back.
type conversation struct {
	conversationID
	slot slot
	// user is the path of the step whose turn it is. It is empty once that has ended.
	user     string
	recalled bool
	// history is the latest that the run knows, and unsaved is set until it has been stored.
	history History
	unsaved bool
	// session is the id under which a runtime has the history too, in the sandbox that sessionIn names.
	session, sessionIn string
}

// conversationID has a workflow only when that is not the run's own.
type conversationID struct {
	workflow, agent, key string
}

// conversationID names the conversation of an agent that was lent after its owner, not its role.
func (s *State) conversationID(agent, key string) conversationID {
	loan := s.loan(agent)
	if loan.GetWorkflow() == s.definition.Name {
		return conversationID{"", loan.GetAgent(), key}
	}
	return conversationID{loan.GetWorkflow(), cmp.Or(loan.GetAgent(), agent), key}
}

// heldAbove returns the conversations that stay taken while a call's child run lasts.
func (s *State) heldAbove(c *call) []*eventv1.Slot {
	held := s.started.GetParent().GetConversations()
	if agents, ok := c.step.kind.(*agentStep); ok && agents.conversation != nil {
		return append(slices.Clip(held), s.inFull(agents.conversation.conversationID))
	}
	return held
}

func (s *State) inFull(id conversationID) *eventv1.Slot {
	return &eventv1.Slot{Workflow: cmp.Or(id.workflow, s.definition.Name), Agent: id.agent, Key: id.key}
}

// History is what a conversation holds.
type History struct {
	// Version counts how often it has been stored. One that never was has 0, and no messages.
	Version  int64
	Messages []*modelv1.Message
	// Redaction has the rules of the runs that wrote it.
	Redaction *corev1.Redaction
}

// Conversation is a chore for the slot of a conversation, which the slot's Agent and Key name.
type Conversation struct {
	Slot *Slot
	// Recall asks for the history, which State.Recall takes. Otherwise the slot's wish is carried out.
	Recall bool
	// Save, when set, is first stored, unless the stored version is no longer the one before it.
	// State.Released is told once the slot has been given back.
	Save *History
}

// conversationOf is part of the fold.
func (s *State) conversationOf(id conversationID) *conversation {
	if s.conversations[id] == nil {
		put(&s.conversations, id, &conversation{conversationID: id})
	}
	return s.conversations[id]
}

func (s *State) foldConversationSlot(e *eventv1.Event, named *eventv1.Slot) {
	c := s.conversationOf(conversationID{named.GetWorkflow(), named.GetAgent(), named.GetKey()})
	switch c.slot.fold(e); c.slot.state {
	case slotRequested:
		c.user, c.recalled = e.GetStep(), false
		put(&s.talks, c.slot.ticket, c)
	case slotReleased:
		c.unsaved = false
		delete(s.talks, c.slot.ticket)
	}
}

// hasHistory reports whether the step's agent can begin, and otherwise has it wait for its turn.
func (st *agentStep) hasHistory(t *transition) bool {
	c := st.conversation
	if c == nil || st.talking() && c.recalled {
		return true
	}
	if !t.holding && (c.slot.state == slotNone || c.slot.state == slotReleased) {
		t.emit(&eventv1.Event{Step: st.path, Payload: &eventv1.Event_SlotRequested{SlotRequested: c.named()}})
	}
	return false
}

func (st *agentStep) talking() bool {
	return st.conversation != nil && st.conversation.user == st.path
}

func (st *agentStep) wait() wait {
	if c := st.conversation; c == nil || st.talking() && c.slot.state == slotGranted {
		return wait{}
	}
	return wait{kind: "conversation", name: st.conversation.key, end: st.deadline()}
}

func (c *conversation) named() *eventv1.Slot {
	return &eventv1.Slot{Key: c.key, Agent: c.agent, Workflow: c.workflow}
}

// Recall returns the event that gives a conversation's history to the step which waits for it.
func (s *State) Recall(ticket int64, history History, now time.Time) []*eventv1.Event {
	c := s.talks[ticket]
	if c == nil || c.user == "" || c.recalled {
		return nil
	}
	recalled := &eventv1.AgentRecalled{Key: c.key, Version: history.Version, Messages: history.Messages, Redaction: history.Redaction}
	if history.Version > 0 && history.Version == c.history.Version && slices.EqualFunc(history.Messages, c.history.Messages, sameMessage) {
		recalled.Messages, recalled.Unchanged = nil, true
	}
	t := s.transition(now)
	t.emit(&eventv1.Event{Step: c.user, Agent: c.user, Payload: &eventv1.Event_AgentRecalled{AgentRecalled: recalled}})
	return t.events
}

func sameMessage(a, b *modelv1.Message) bool { return proto.Equal(a, b) }

func (st *agentStep) foldRecalled(s *State, recalled *eventv1.AgentRecalled) bool {
	if !st.talking() {
		return false
	}
	c := st.conversation
	if c.recalled = true; !recalled.GetUnchanged() {
		c.history, c.session = History{Version: recalled.GetVersion(), Messages: recalled.GetMessages()}, ""
	}
	st.lead.messages = slices.Clone(c.history.Messages)
	s.redaction = redact.Union(s.redaction, recalled.GetRedaction())
	return true
}

// leaveConversation keeps what was said, unless the step will say it again or the model never answered. Each
// turn has been ended by now, so every tool call has its result.
func (st *agentStep) leaveConversation(s *State, retried bool) {
	if !st.talking() {
		return
	}
	c, lead := st.conversation, st.lead
	// An agent that went on from a checkpoint has another conversation than the stored one.
	if c.user = ""; !retried && s.resumed != st.path && (lead.previous != nil || lead.turn != nil && lead.turn.answerSeq > 0) {
		c.history, c.unsaved = History{c.history.Version + 1, withoutSystem(lead.messages), redact.ForHistory(s.redaction, st.path)}, true
	} else {
		// A runtime's session has what the history is not to.
		c.session = ""
	}
}

// Released returns the event that says that a conversation's slot has been given back.
func (s *State) Released(ticket int64, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	if c := s.talks[ticket]; c != nil && c.user == "" && !event.Final(s.final) {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_SlotReleased{SlotReleased: c.named()}})
	}
	return t.events
}

// Unsaved returns the chore that must be done before the slot of a ticket goes to another run, or nil.
func (s *State) Unsaved(ticket int64) *Conversation {
	if c := s.talks[ticket]; c != nil && c.unsaved {
		return s.choreOf(c).Conversation
	}
	return nil
}

func (s *State) conversationChores() []Chore {
	var chores []Chore
	for _, c := range slices.SortedFunc(maps.Values(s.talks), func(a, b *conversation) int { return cmp.Compare(a.slot.ticket, b.slot.ticket) }) {
		if c.user == "" || !c.recalled {
			chores = append(chores, s.choreOf(c))
		}
	}
	return chores
}

func (s *State) choreOf(c *conversation) Chore {
	work := &Conversation{Slot: &Slot{
		Tenant: s.tenant, Workflow: cmp.Or(c.workflow, s.definition.Name), Agent: c.agent, Key: c.key, Run: s.id, Limit: 1, Ticket: c.slot.ticket, Want: c.user != "",
	}}
	id := func(verb string) string { return fmt.Sprint(verb, " conversation ", c.slot.ticket) }
	switch {
	case c.user == "":
		if c.unsaved {
			work.Save = new(c.history)
		}
		return Chore{ID: id("leave"), After: id("join"), Conversation: work}
	case c.slot.state == slotGranted:
		work.Recall = true
		return Chore{ID: id("recall"), Conversation: work}
	default:
		return Chore{ID: id("join"), Conversation: work}
	}
}
