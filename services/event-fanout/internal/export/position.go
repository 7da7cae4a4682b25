package export

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// positionHeader is on every message of EVENTS.
const positionHeader = "Runmesh-Position"

// resume begins a pass after the last event that EVENTS was given.
//
// The cursor serves when that event has aged out or was deleted. It may be older than the last
// publish: the places taken since then tell how many events to pass over.
func (x *Exporter) resume(ctx context.Context) (*pass, error) {
	cursor, err := x.journal.Cursor(ctx)
	if err != nil {
		return nil, err
	}
	events, err := x.js.Stream(ctx, topology.EventsStream)
	if err != nil {
		return nil, fmt.Errorf("opening EVENTS: %w", err)
	}
	p := &pass{Exporter: x, events: events, at: cursor.Position, stored: events.CachedInfo().State.LastSeq}
	if cursor.Place > p.stored {
		// The cursor belongs to a stream that was deleted, and the new one starts from the beginning.
		p.at = journal.Position{Journal: x.journal.ID()}
		if err := x.journal.MoveCursor(ctx, cursor, p.at); err != nil {
			return nil, err
		}
	}
	last, found, err := p.positionAt(ctx, p.stored)
	switch {
	case found && last.Journal == x.journal.ID():
		p.at = last
	case p.at.Commit == 0 && (found || cursor.Foreign):
		p.at.Place = p.stored
	}
	return p, err
}

// positionAt reads the header of a message of EVENTS, if the stream still has it.
func (p *pass) positionAt(ctx context.Context, place uint64) (at journal.Position, found bool, err error) {
	if place == 0 {
		return at, false, nil
	}
	message, err := p.events.GetMsg(ctx, place)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return at, false, nil
	} else if err != nil {
		return at, false, fmt.Errorf("reading EVENTS: %w", err)
	}
	at, found = journal.ParsePosition(message.Header.Get(positionHeader))
	return at, found, nil
}

// saveCursor only ever moves it on, because the commits of deleted runs before it may be gone.
func (p *pass) saveCursor(ctx context.Context) error {
	for {
		cursor, err := p.journal.Cursor(ctx)
		if err != nil || cursor.Covers(p.at.Commit, p.at.Event) {
			return err
		}
		if err := p.journal.MoveCursor(ctx, cursor, p.at); !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
}

// passTombstone takes a deleted run's events out of EVENTS, and then moves the cursor past its
// tombstone, which lets the scheduler purge its commits.
func (p *pass) passTombstone(ctx context.Context, tombstone *journal.Commit) error {
	if err := p.settle(ctx); err != nil {
		return err
	}
	cursor, err := p.journal.Cursor(ctx)
	if err != nil {
		return err
	}
	if cursor.Commit >= tombstone.Sequence {
		// Another exporter was here first, so this one may have missed commits and miscounted.
		p.at = cursor.Position
		return nil
	}
	subjects := topology.RunEventSubjects(tombstone.GetTenant(), tombstone.GetRun().GetWorkflow(), tombstone.RunID())
	if err := p.events.Purge(ctx, jetstream.WithPurgeSubject(subjects), jetstream.WithPurgeSequence(p.at.Place+1)); err != nil {
		return fmt.Errorf("deleting a run's events: %w", err)
	}
	p.at.Commit, p.at.Event = tombstone.Sequence, 0
	return p.saveCursor(ctx)
}
