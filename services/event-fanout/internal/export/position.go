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
	stream, err := x.js.Stream(ctx, topology.EventsStream)
	if err != nil {
		return nil, fmt.Errorf("opening EVENTS: %w", err)
	}
	stored := stream.CachedInfo().State.LastSeq
	at, found, err := lastPosition(ctx, stream, stored)
	if err == nil && !found {
		at, err = x.loadCursor(ctx, stored)
	}
	if err != nil {
		return nil, err
	}
	if at.Journal != x.journal.ID() {
		at = position{Journal: x.journal.ID(), Place: stored}
	}
	return &pass{Exporter: x, at: at, stored: stored}, nil
}

// lastPosition looks past any message that someone published by hand.
func lastPosition(ctx context.Context, stream jetstream.Stream, stored uint64) (at position, found bool, err error) {
	for place := stored; place > 0; place-- {
		message, err := stream.GetMsg(ctx, place)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return position{}, false, fmt.Errorf("reading the end of EVENTS: %w", err)
		}
		if at, ok := parsePosition(message.Header.Get(positionHeader)); ok {
			at.Place = stored
			return at, true, nil
		}
	}
	return position{}, false, nil
}

// holds reports whether an event is known to be in its place.
func (x *Exporter) holds(ctx context.Context, at position) bool {
	stream, err := x.js.Stream(ctx, topology.EventsStream)
	if err != nil {
		return false
	}
	message, err := stream.GetMsg(ctx, at.Place)
	return err == nil && message.Header.Get(positionHeader) == at.String()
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
