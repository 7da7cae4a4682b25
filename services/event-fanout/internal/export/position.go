package export

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// positionHeader is on every message of EVENTS.
	positionHeader = "Runmesh-Position"
	cursorKey      = "events"
	positionFormat = "%s %d %d %d"
)

// position ties one event of a journal to its place in EVENTS.
type position struct {
	Journal string
	// Commit is a sequence of JOURNAL, and Event the number of an event in that commit.
	Commit uint64
	Event  int64
	// Place is a sequence of EVENTS.
	Place uint64
}

func (p position) String() string {
	return fmt.Sprintf(positionFormat, p.Journal, p.Commit, p.Event, p.Place)
}

func parsePosition(text string) (p position, ok bool) {
	_, err := fmt.Sscanf(text, positionFormat, &p.Journal, &p.Commit, &p.Event, &p.Place)
	return p, err == nil
}

// covers reports whether an event is this one or comes before it.
func (p position) covers(commit uint64, event int64) bool {
	return commit < p.Commit || commit == p.Commit && event <= p.Event
}

// resume begins a pass after the last event that EVENTS was given.
func (x *Exporter) resume(ctx context.Context) (*pass, error) {
	events, err := x.js.Stream(ctx, topology.EventsStream)
	if err != nil {
		return nil, fmt.Errorf("opening EVENTS: %w", err)
	}
	p := &pass{Exporter: x, events: events, stored: events.CachedInfo().State.LastSeq}
	var found bool
	if p.at, found, err = p.positionAt(ctx, p.stored); err == nil && !found {
		p.at, err = x.loadCursor(ctx, p.stored)
	}
	if err != nil {
		return nil, err
	}
	if p.at.Journal != x.journal.ID() {
		p.at = position{Journal: x.journal.ID(), Place: p.stored}
	}
	return p, nil
}

// positionAt reads the header of a message of EVENTS, if the stream still has it.
func (p *pass) positionAt(ctx context.Context, place uint64) (at position, found bool, err error) {
	if place == 0 {
		return position{}, false, nil
	}
	message, err := p.events.GetMsg(ctx, place)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return position{}, false, nil
	} else if err != nil {
		return position{}, false, fmt.Errorf("reading EVENTS: %w", err)
	}
	at, found = parsePosition(message.Header.Get(positionHeader))
	return at, found, nil
}

// loadCursor serves when EVENTS has aged to empty. The cursor may be older than the last publish:
// the places taken since then tell how many events to pass over. One that is ahead of EVENTS
// belongs to a stream that was deleted, and the new one starts from the journal's beginning.
func (x *Exporter) loadCursor(ctx context.Context, stored uint64) (position, error) {
	entry, err := x.cursors.Get(ctx, cursorKey)
	if err == nil {
		if at, ok := parsePosition(string(entry.Value())); ok && at.Place <= stored {
			return at, nil
		}
	} else if !errors.Is(err, jetstream.ErrKeyNotFound) {
		return position{}, fmt.Errorf("reading the cursor of EVENTS: %w", err)
	}
	return position{Journal: x.journal.ID()}, nil
}

// saveCursor needs no compare-and-set, because an older position is as true as a newer one.
func (x *Exporter) saveCursor(ctx context.Context, at position) error {
	if _, err := x.cursors.PutString(ctx, cursorKey, at.String()); err != nil {
		return fmt.Errorf("saving the cursor of EVENTS: %w", err)
	}
	return nil
}
