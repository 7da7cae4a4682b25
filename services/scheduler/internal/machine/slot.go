package machine

import (
	"cmp"
	"fmt"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// slot is a run's standing with its concurrency key. A run needs a slot to begin and to make a
// call, and gives it back whenever it only waits, so that a parent never blocks its own child.
type slot struct {
	state slotState
	key   string
	// ticket is the number of the event that asked for it.
	ticket int64
}

type slotState int

const (
	slotNone slotState = iota
	slotRequested
	slotGranted
	slotReleased
)

const longestKey = 512

func slotOf(e *eventv1.Event) *eventv1.Slot {
	return cmp.Or(e.GetSlotRequested(), e.GetSlotGranted(), e.GetSlotReleased())
}

func (s *slot) fold(e *eventv1.Event) {
	switch {
	case e.GetSlotRequested() != nil:
		*s = slot{slotRequested, e.GetSlotRequested().GetKey(), e.GetSeq()}
	case e.GetSlotGranted() != nil:
		s.state = slotGranted
	default:
		s.state = slotReleased
	}
}

// requestFirstSlot evaluates the run's key, if its workflow has one.
func (t *transition) requestFirstSlot() *corev1.Error {
	concurrency := t.definition.Concurrency
	if concurrency == nil {
		return nil
	}
	key, err := concurrency.Key.Text(t.main.variables())
	if err == nil && len(key) > longestKey {
		err = fmt.Errorf("it has %d bytes, and may have %d", len(key), longestKey)
	}
	if err != nil {
		return t.expressionError(fmt.Errorf("concurrency.key: %w", err))
	}
	t.requestSlot(key)
	return nil
}

func (t *transition) requestSlot(key string) {
	t.wantsSlot = true
	t.emit(&eventv1.Event{Payload: &eventv1.Event_SlotRequested{SlotRequested: &eventv1.Slot{Key: key}}})
}

// hasSlot reports whether a call may start, and otherwise has the run wait for a slot.
func (t *transition) hasSlot() bool {
	if t.holding {
		return false
	}
	switch t.slot.state {
	case slotReleased:
		t.requestSlot(t.slot.key)
	case slotRequested:
		t.wantsSlot = true
	default:
		return true
	}
	return false
}

// recountWishes is for when work is stopped that may have been all that wanted a slot.
func (t *transition) recountWishes() {
	t.stirred, t.wantsSlot = t.stirred || t.wantsSlot, false
}

func (t *transition) releaseIdleSlot() {
	// A call that waits for a worker keeps the slot, since it may start at any moment.
	busy := t.anyCall(func(c *call) bool { return c.executing() || c.state == queued && !t.paused })
	idle := t.slot.state == slotGranted && !busy || t.slot.state == slotRequested && !t.wantsSlot
	if idle && !t.more && !event.Final(t.final) {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_SlotReleased{SlotReleased: &eventv1.Slot{Key: t.slot.key}}})
	}
}

// Grant returns the event that gives the run the slot which it asked for with a ticket. It reports
// whether the run now has that slot; if not, the slot is for the caller to give back.
func (s *State) Grant(ticket int64, now time.Time) (events []*eventv1.Event, taken bool) {
	wished, named := &s.slot, &eventv1.Slot{Key: s.slot.key}
	if c := s.talks[ticket]; c != nil && c.user != "" {
		wished, named = &c.slot, c.named()
	}
	if wished.ticket != ticket || event.Final(s.final) {
		return nil, false
	}
	t := s.transition(now)
	if wished.state == slotRequested {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_SlotGranted{SlotGranted: named}})
	}
	return t.events, wished.state == slotGranted
}
