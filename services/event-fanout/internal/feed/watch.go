package feed

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/runmesh/runmesh/services/event-fanout/internal/outgoing"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// KeepAlive is how often a watch sends no events, lest a proxy take its connection for idle.
	KeepAlive = 15 * time.Second
	// replayPause is how long a replay gets to arrive before a watcher asks for another.
	replayPause = 250 * time.Millisecond
	// everything is past the number of any event.
	everything = math.MaxInt64
)

// errEnded unwinds a watch that has had its run's last event.
var errEnded = errors.New("the run has ended")

// watcher is the state of one watch, which only its own goroutine touches.
type watcher struct {
	feed        *Feed
	tenant, run string
	after       int64
	filter      event.Filter
	outbox
	// redactor follows the commits, since a run's rules grow when it recalls a conversation.
	redactor *redact.Redactor

	// The watcher has observed the events after `first` and up to `last`.
	first, last int64
	open        attempts
	// missedAny is set when deltas may have been missed without a trace, and skippedSome when a
	// receiver passed over one, as it does after a gap.
	missedAny, skippedSome bool
}

// Watch calls send with the events after a number of the run whose latest commit is tail, as
// WatchRunResponses that are encoded already, and that it must not keep. It returns nil after the run's last event, and rpc.ErrStopping if the feed stops before that. A
// send that blocks delays no other watcher.
func (f *Feed) Watch(ctx context.Context, tail *journal.Commit, after int64, filter event.Filter, send func(encoded []byte) error) error {
	start := min(after, tail.LastSeq())
	w := &watcher{
		feed: f, tenant: tail.GetTenant(), run: tail.RunID(), after: after, filter: filter, outbox: outbox{out: send},
		first: start, last: start, open: attempts{},
	}
	err := w.read(ctx, tail, everything)
	if err == nil {
		err = w.follow(ctx)
	}
	if errors.Is(err, errEnded) {
		err = nil
	}
	return cmp.Or(w.flush(), err)
}

// follow subscribes, and only then catches up, so that nothing falls between the two.
func (w *watcher) follow(ctx context.Context) error {
	box, inbox := newMailbox(), w.feed.conn.NewInbox()
	for _, subject := range []string{topology.DeltaSubject(w.tenant, w.run), inbox} {
		leave, err := w.feed.listen(w.tenant, subject, box)
		if err != nil {
			return err
		}
		defer leave()
	}

	var pause <-chan time.Time
	err := w.feed.begin(ctx)
	if err == nil {
		err = w.resync(ctx)
	}
	for ticks := time.Tick(KeepAlive); err == nil; {
		if err := w.flush(); err != nil {
			return err
		}
		if pause == nil && w.needsReplay() {
			// A request that is lost leaves the gap, and so is made again.
			_ = w.feed.conn.PublishRequest(topology.DeltaReplaySubject(w.tenant, w.run), inbox, nil)
			pause = time.After(replayPause)
		}
		select {
		case <-box.filled:
			err = w.empty(ctx, box)
		case <-pause:
			pause = nil
		case <-ticks:
			err = w.out(nil)
		case <-w.feed.stopped:
			err = w.finish(ctx, box)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (w *watcher) needsReplay() bool {
	w.skippedSome = w.skippedSome && w.open.behind()
	needed := w.missedAny || w.skippedSome
	w.missedAny = false
	return needed
}

// resync makes up for a time in which the mailbox took nothing.
func (w *watcher) resync(ctx context.Context) error {
	w.missedAny = true
	return w.catchUp(ctx, everything)
}

func (w *watcher) finish(ctx context.Context, box *mailbox) error {
	if err := w.empty(ctx, box); err != nil {
		return err
	}
	if err := w.catchUp(ctx, everything); err != nil {
		return err
	}
	return rpc.ErrStopping
}

func (w *watcher) empty(ctx context.Context, box *mailbox) error {
	letters, overflowed := box.take()
	if overflowed {
		return w.resync(ctx)
	}
	for _, l := range letters {
		var err error
		if l.commit != nil {
			err = w.onCommit(ctx, l.commit)
		} else {
			err = w.onDelta(ctx, l.delta)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) onCommit(ctx context.Context, commit *sharedCommit) error {
	if commit.IsTombstone() {
		// The run's last commit was purged before the feed got to it.
		return w.catchUp(ctx, everything)
	}
	if commit.GetFirstSeq() != w.last+1 {
		return w.read(ctx, commit.Commit, everything)
	}
	events, err := commit.events(ctx, w.feed)
	if err != nil {
		return err
	}
	w.takeRules(commit.Commit)
	for _, e := range events {
		if err := w.onEvent(e); err != nil {
			return err
		}
	}
	return endAt(commit.Commit)
}

// catchUp reads the journal for the events up to a number.
func (w *watcher) catchUp(ctx context.Context, until int64) error {
	tail, err := w.feed.journal.Tail(ctx, w.tenant, w.run)
	if err != nil {
		return err
	}
	return w.read(ctx, tail, until)
}

// read does nothing if the watcher is already past tail.
func (w *watcher) read(ctx context.Context, tail *journal.Commit, until int64) error {
	w.takeRules(tail)
	for e, err := range w.feed.journal.Read(ctx, tail, w.last) {
		if err != nil || e.GetSeq() > until {
			return err
		}
		if err := w.onEvent(parcel{Event: outgoing.Event(e, w.redactor, outgoing.Bounded)}); err != nil {
			return err
		}
	}
	return endAt(tail)
}

func (w *watcher) takeRules(commit *journal.Commit) {
	if commit.LastSeq() >= w.last {
		w.redactor = w.feed.redactor.With(commit.GetRun().GetRedaction())
	}
}

func endAt(commit *journal.Commit) error {
	if event.Final(commit.GetRun().GetStatus()) {
		return errEnded
	}
	return nil
}

func (w *watcher) onEvent(e parcel) error {
	w.last = e.GetSeq()
	// A reset passes any filter: who was sent deltas must learn that they are void.
	if w.open.observe(e.Event) {
		if err := w.send(parcel{Event: resetFor(e.Event)}); err != nil {
			return err
		}
	}
	if e.GetSeq() <= w.after || !w.filter.Admits(e.GetType()) {
		return nil
	}
	return w.send(e)
}
