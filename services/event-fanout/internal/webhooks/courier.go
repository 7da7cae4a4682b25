package webhooks

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/webhook/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

const (
	// mostLanes bounds a webhook's memory and its record. Beyond it, events wait in the journal.
	mostLanes = 1000
	// saveInterval spaces the record's writes. What was sent since the last is sent again after a crash.
	saveInterval = time.Second
)

// courier delivers one webhook. Only its own goroutine touches the record; its turns work on copies.
type courier struct {
	target
	store  *store
	sender *sender
	config config.Webhooks
	log    *slog.Logger

	record *record
	dirty  bool
	// busy has the runs that are taking a turn, and whether each is a retry.
	busy  map[string]bool
	turns chan *turn
}

// run delivers until the webhook is disabled, something fails or stop is closed. Attempts in flight then
// finish, unless ctx ends or the webhook is no longer its own.
func (c *courier) run(ctx context.Context, stop <-chan struct{}) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	notices, failed, after := make(chan notice), make(chan error, 1), c.record.GetCursor()
	tasks.Go(func() { failed <- c.follow(ctx, after, notices) })

	var failure error
	for saves := time.Tick(saveInterval); ; {
		var intake <-chan notice
		var due <-chan time.Time
		if stop != nil && failure == nil && !c.record.disabled() {
			if due = c.launch(ctx, &tasks); len(c.record.GetLanes()) < mostLanes {
				intake = notices
			}
		} else if len(c.busy) == 0 {
			return cmp.Or(c.save(ctx), failure)
		}
		var unsaved error
		select {
		case n := <-intake:
			c.note(n)
		case t := <-c.turns:
			c.settle(t)
			if failure = cmp.Or(failure, t.err); t.refusal.GetGone() {
				unsaved = c.disable(ctx)
			}
		case <-saves:
			unsaved = c.save(ctx)
		case failure = <-failed:
		case <-stop:
			stop = nil
		case <-due:
		}
		if unsaved != nil {
			return unsaved
		}
	}
}

func (c *courier) note(n notice) {
	c.record.Cursor, c.dirty = n.commit, true
	if n.clears {
		delete(c.record.Lanes, n.run)
	}
	switch lane := c.record.GetLanes()[n.run]; {
	case n.last == 0:
	case lane != nil:
		lane.Last = n.last
	default:
		c.record.Lanes[n.run] = &storedv1.Lane{Next: n.first, Last: n.last, DueTime: timestamppb.Now()}
	}
}

// launch starts the turns that are due and have room, and returns what fires when the next is due.
func (c *courier) launch(ctx context.Context, tasks *sync.WaitGroup) <-chan time.Time {
	for len(c.busy) < c.config.Concurrency {
		run, lane := c.nextLane()
		if lane == nil {
			break
		} else if wait := time.Until(lane.GetDueTime().AsTime()); wait > 0 {
			return time.After(wait)
		}
		t := &turn{run: run, lane: lane, cursor: c.record.GetCursor(), next: lane.GetNext(), last: lane.GetLast(), attempts: lane.GetAttempts()}
		c.busy[run] = t.attempts > 0
		tasks.Go(func() {
			c.take(ctx, t)
			c.turns <- t
		})
	}
	return nil
}

// nextLane returns the one that is due first. Retries get half the places, so that runs whose attempts hang
// leave room for the others.
func (c *courier) nextLane() (run string, first *storedv1.Lane) {
	retryPlaces := (c.config.Concurrency + 1) / 2
	for _, isRetry := range c.busy {
		if isRetry {
			retryPlaces--
		}
	}
	for id, lane := range c.record.GetLanes() {
		if _, busy := c.busy[id]; busy || lane.GetAttempts() > 0 && retryPlaces == 0 {
			continue
		}
		if first == nil || lane.GetDueTime().AsTime().Before(first.GetDueTime().AsTime()) {
			run, first = id, lane
		}
	}
	return run, first
}

func (c *courier) settle(t *turn) {
	delete(c.busy, t.run)
	if c.dirty = true; t.refusal != nil && !c.record.disabled() {
		c.record.Webhook.LastError = t.refusal.GetError()
	}
	switch lane := c.record.GetLanes()[t.run]; {
	case lane != t.lane:
		// The run was deleted meanwhile, and another may have its id.
	case t.next > lane.GetLast():
		delete(c.record.Lanes, t.run)
	default:
		lane.Next, lane.Attempts, lane.DueTime = t.next, t.attempts, timestamppb.New(time.Now().Add(t.rest))
	}
}

func (c *courier) disable(ctx context.Context) error {
	if c.record.disabled() {
		return nil
	}
	c.log.WarnContext(ctx, "a webhook is disabled, because its endpoint answered 410 Gone; delete it, or resend one of its failures to go on")
	c.record.Webhook.DisableTime = timestamppb.Now()
	return c.save(ctx)
}

func (c *courier) save(ctx context.Context) error {
	if !c.dirty {
		return nil
	}
	c.dirty = false
	return c.store.save(ctx, c.record)
}
