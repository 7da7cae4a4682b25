package tracing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	cursorKey = "traces"
	// pingPatience is how long a holder that is connected may fail to answer. One that is gone is known at once.
	pingPatience = 3 * time.Second
)

// errTaken means that another event-fanout sends the traces.
var errTaken = errors.New("another event-fanout has the cursor of traces")

// cursor is the commit up to which the collector has the spans, and who sends the next. Each write names the
// one before, so of two that take themselves for the holder, one finds out at its next.
type cursor struct {
	conn   *nats.Conn
	bucket jetstream.KeyValue

	journal string
	commit  uint64
	// holder is a subject on which it answers for as long as it sends.
	holder   string
	revision uint64
}

// readCursor returns one with no revision if none is stored.
func readCursor(ctx context.Context, js jetstream.JetStream) (*cursor, error) {
	bucket, err := js.KeyValue(ctx, topology.CursorsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the cursors: %w", err)
	}
	c := &cursor{conn: js.Conn(), bucket: bucket}
	entry, err := bucket.Get(ctx, cursorKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return c, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the cursor of traces: %w", err)
	}
	// One that cannot be read is of no journal, and is replaced.
	if _, err := fmt.Sscanf(string(entry.Value()), "%s %d %s", &c.journal, &c.commit, &c.holder); err != nil {
		c.journal, c.holder = "", ""
	}
	c.revision = entry.Revision()
	return c, nil
}

func (c *cursor) isHeld(ctx context.Context) bool {
	if c.holder == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	_, err := c.conn.RequestWithContext(ctx, c.holder, nil)
	return err == nil
}

// hold makes this process the holder until release is called.
func (c *cursor) hold(ctx context.Context) (release func(), err error) {
	c.holder = c.conn.NewInbox()
	pings, err := c.conn.Subscribe(c.holder, func(ping *nats.Msg) { _ = ping.Respond(nil) })
	if err != nil {
		return nil, err
	}
	release = func() { _ = pings.Unsubscribe() }
	if err := c.move(ctx, c.commit); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (c *cursor) move(ctx context.Context, commit uint64) (err error) {
	value := fmt.Appendf(nil, "%s %d %s", c.journal, commit, c.holder)
	if c.commit = commit; c.revision == 0 {
		c.revision, err = c.bucket.Create(ctx, cursorKey, value)
	} else {
		c.revision, err = c.bucket.Update(ctx, cursorKey, value, c.revision)
	}
	switch {
	case topology.Overtaken(err):
		return errTaken
	case err != nil:
		return fmt.Errorf("saving the cursor of traces: %w", err)
	default:
		return nil
	}
}

// Forget is for an event-fanout that has traces off. Unless another has them on, it drops the cursor, so that
// what runs from now on is not sent when they are next turned on.
func Forget(ctx context.Context, js jetstream.JetStream) error {
	c, err := readCursor(ctx, js)
	if err != nil || c.revision == 0 || c.isHeld(ctx) {
		return err
	}
	return c.bucket.Delete(ctx, cursorKey, jetstream.LastRevision(c.revision))
}
