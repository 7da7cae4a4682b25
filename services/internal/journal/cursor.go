package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const cursorKey = "events"

// Position ties one event of a journal to its place in EVENTS.
type Position struct {
	Journal string
	// Commit is a sequence of JOURNAL, and Event the number of an event in that commit, or 0 for a marker.
	Commit uint64
	Event  int64
	// Place is a sequence of EVENTS.
	Place uint64
}

func (p Position) String() string {
	return p.Journal + " " + strconv.FormatUint(p.Commit, 10) + " " + strconv.FormatInt(p.Event, 10) + " " + strconv.FormatUint(p.Place, 10)
}

// ParsePosition reads what String wrote.
func ParsePosition(text string) (p Position, ok bool) {
	_, err := fmt.Sscanf(text, "%s %d %d %d", &p.Journal, &p.Commit, &p.Event, &p.Place)
	return p, err == nil
}

// Covers reports whether an event is this one or comes before it.
func (p Position) Covers(commit uint64, event int64) bool {
	return commit < p.Commit || commit == p.Commit && event <= p.Event
}

// Cursor is a position that the export to EVENTS has reached, and will never go back behind.
type Cursor struct {
	Position
	// Foreign is set when the stored one is another journal's.
	Foreign  bool
	revision uint64
}

// Cursor returns the stored cursor, or the journal's beginning if it has none.
func (j *Journal) Cursor(ctx context.Context) (Cursor, error) {
	cursor := Cursor{Position: Position{Journal: j.ID()}}
	entry, err := j.cursors.Get(ctx, cursorKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return cursor, nil
	} else if err != nil {
		return cursor, fmt.Errorf("reading the cursor of EVENTS: %w", err)
	}
	at, ok := ParsePosition(string(entry.Value()))
	if cursor.Foreign = ok && at.Journal != j.ID(); ok && !cursor.Foreign {
		cursor.Position = at
	}
	cursor.revision = entry.Revision()
	return cursor, nil
}

// MoveCursor replaces a cursor that was read, or gives ErrConflict if it has moved since.
func (j *Journal) MoveCursor(ctx context.Context, from Cursor, to Position) (err error) {
	if from.revision == 0 {
		_, err = j.cursors.Create(ctx, cursorKey, []byte(to.String()))
	} else {
		_, err = j.cursors.Update(ctx, cursorKey, []byte(to.String()), from.revision)
	}
	switch {
	case topology.Overtaken(err):
		return ErrConflict
	case err != nil:
		return fmt.Errorf("saving the cursor of EVENTS: %w", err)
	default:
		return nil
	}
}
