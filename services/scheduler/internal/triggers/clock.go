package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// retryPause is how long a workflow whose triggers could not be settled waits for the next try.
	retryPause = 5 * time.Second
	// longestSleep bounds how late a trigger is when the clock jumps, or the machine has slept.
	longestSleep = 10 * time.Second
	// atOnce is how many workflows are settled together.
	atOnce = 16
)

// Follow fires the cron triggers of every tenant until ctx ends.
func (t *Triggers) Follow(ctx context.Context) error {
	registrations, err := t.workflows.Watch(ctx, name{"*", "*"}.latestKey(), jetstream.MetaOnly())
	if err != nil {
		return fmt.Errorf("watching the workflows: %w", err)
	}
	defer func() { _ = registrations.Stop() }()

	// agenda has the time at which to look at each workflow again.
	agenda := map[name]time.Time{}
	alarm := time.NewTimer(longestSleep)
	defer alarm.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case registration, open := <-registrations.Updates():
			if !open {
				return errors.New("the watch of the workflows was cut short")
			}
			if registration != nil {
				agenda[nameIn(registration.Key())] = t.Now()
				alarm.Reset(0)
			}
		case <-alarm.C:
			t.settleDue(ctx, agenda)
			sleep, now := longestSleep, t.Now()
			for _, next := range agenda {
				sleep = min(sleep, next.Sub(now))
			}
			alarm.Reset(sleep)
		}
	}
}

func (t *Triggers) settleDue(ctx context.Context, agenda map[name]time.Time) {
	var due []name
	now := t.Now()
	for n, next := range agenda {
		if !next.After(now) {
			due = append(due, n)
		}
	}
	nexts := make([]time.Time, len(due))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, n := range due {
		group.Go(func() (err error) {
			if nexts[i], err = t.settle(ctx, n); err != nil {
				nexts[i] = t.Now().Add(retryPause)
				return fmt.Errorf("%s of the tenant %s: %w", n.workflow, n.tenant, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		t.Log.WarnContext(ctx, "cron triggers are held up, and will be tried again", "error", err)
	}
	for i, n := range due {
		if agenda[n] = nexts[i]; nexts[i].IsZero() {
			delete(agenda, n)
		}
	}
}
