package chore

import (
	"context"
	"sync/atomic"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/conversation"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

func nameOf(slot *machine.Slot) conversation.Name {
	return conversation.Name{Tenant: slot.Tenant, Workflow: slot.Workflow, Agent: slot.Agent, Key: slot.Key}
}

// Latest returns a conversation with every step that has ended. The last of those may have left its
// save for later, and then still has the slot.
func (d *Doer) Latest(ctx context.Context, name conversation.Name) (conversation.Stored, error) {
	var unsaved atomic.Pointer[machine.Conversation]
	run, ticket, err := d.Slots.First(ctx, &machine.Slot{Tenant: name.Tenant, Workflow: name.Workflow, Agent: name.Agent, Key: name.Key})
	if run != "" {
		err = d.apply(ctx, name.Tenant, run, func(s *machine.State, _ time.Time) ([]*eventv1.Event, error) {
			unsaved.Store(s.Unsaved(ticket))
			return nil, nil
		})
	}
	if err == nil {
		err = d.save(ctx, unsaved.Load())
	}
	if err != nil {
		return conversation.Stored{}, err
	}
	return d.Conversations.Read(ctx, name)
}

func (d *Doer) converse(ctx context.Context, work *machine.Conversation) error {
	switch {
	case work.Recall:
		return d.recall(ctx, work.Slot)
	case work.Slot.Want:
		return d.Slots.Do(ctx, work.Slot)
	default:
		return d.leave(ctx, work)
	}
}

func (d *Doer) recall(ctx context.Context, slot *machine.Slot) error {
	stored, err := d.Conversations.Read(ctx, nameOf(slot))
	if err != nil {
		return err
	}
	return d.apply(ctx, slot.Tenant, slot.Run, func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Recall(slot.Ticket, stored.History, now), nil
	})
}

// leave tells the run last, so that the chore stays pending until all of it is done.
func (d *Doer) leave(ctx context.Context, work *machine.Conversation) error {
	if err := d.save(ctx, work); err != nil {
		return err
	}
	if err := d.Slots.Do(ctx, work.Slot); err != nil {
		return err
	}
	return d.apply(ctx, work.Slot.Tenant, work.Slot.Run, func(s *machine.State, now time.Time) ([]*eventv1.Event, error) {
		return s.Released(work.Slot.Ticket, now), nil
	})
}

// save stores the history that a chore has, if any. The chore may be nil.
func (d *Doer) save(ctx context.Context, work *machine.Conversation) error {
	if work == nil || work.Save == nil {
		return nil
	}
	return d.Conversations.Save(ctx, nameOf(work.Slot), *work.Save)
}
