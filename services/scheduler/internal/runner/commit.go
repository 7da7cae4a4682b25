package runner

import (
	"context"
	"errors"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// readTail catches up with what others have appended.
func (d *driver) readTail(ctx context.Context) error {
	now := time.Now()
	tail, err := d.Journal.Tail(ctx, d.key.tenant, d.key.id)
	if err != nil {
		return err
	}
	known := d.tail
	d.tail, d.checked = tail, now
	if d.state == nil {
		return nil
	}
	return d.fold(ctx, known.LastSeq())
}

func (d *driver) load(ctx context.Context) error {
	run := d.tail.GetRun()
	definition, err := d.Definition(ctx, d.key.tenant, run.GetWorkflow(), run.GetDigest())
	if err != nil {
		return err
	}
	d.state = machine.New(definition, d.Limits)
	return d.fold(ctx, 0)
}

func (d *driver) fold(ctx context.Context, afterSeq int64) error {
	for event, err := range d.Journal.Read(ctx, d.tail, afterSeq) {
		if err != nil {
			return err
		}
		if err := d.state.Fold(event); err != nil {
			return err
		}
	}
	return nil
}

// commit stores the results that have come and all that follows from them. It returns the commit,
// or nil when there was nothing to store.
func (d *driver) commit(ctx context.Context) (*journal.Commit, error) {
	defer func() { d.results = nil }()
	for {
		if d.state == nil {
			if err := d.load(ctx); err != nil {
				return nil, err
			}
		}
		now := time.Now()
		events := d.decide(now)
		if len(events) == 0 {
			return nil, nil
		}
		commit, err := d.Journal.Append(ctx, d.tail, d.state.Summary(), events)
		if err == nil {
			d.tail, d.checked = commit, now
			return commit, nil
		}
		if !errors.Is(err, journal.ErrConflict) {
			return nil, err
		}
		// The state has folded events that the journal does not have.
		d.state = nil
		if err := d.readTail(ctx); err != nil {
			return nil, err
		}
	}
}

func (d *driver) decide(now time.Time) []*eventv1.Event {
	var events []*eventv1.Event
	for _, result := range d.results {
		events = append(events, d.state.Record(result, now)...)
	}
	if d.isDraining() {
		return events
	}
	return append(events, d.state.Advance(now)...)
}
