package feed

import (
	"context"
	"maps"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/redact"
)

func (w *watcher) onDelta(ctx context.Context, live *effectv1.LiveDelta) error {
	wanted, isReset := w.filter.Admits(live.GetEvent().GetType()), live.GetEvent().GetDeltaReset() != nil
	if !wanted && !isReset {
		return nil
	}
	var err error
	switch started := live.GetStartedSeq(); {
	case started > w.last:
		// The delta overtook its started event, which is durable before any attempt begins.
		err = w.catchUp(ctx, started)
	case started <= w.first:
		err = w.lookBack(ctx, started)
	}
	receiver := w.open[attemptOf(live.GetEvent())]
	if err != nil || receiver == nil || w.last < w.after {
		return err
	}
	if isReset && !wanted && !receiver.Begun() {
		return nil
	}
	return w.passOn(receiver, live)
}

// passOn sends what is new in a delta. A watcher that joins after a reset is told of it too, since
// its client may hold earlier deltas from another connection.
func (w *watcher) passOn(receiver *attempt, live *effectv1.LiveDelta) error {
	current, restarted := receiver.Follow(live.GetResets())
	if restarted {
		receiver.sieve = redact.Sieve{}
		if err := w.send(parcel{Event: resetFor(live.GetEvent())}); err != nil {
			return err
		}
	}
	if !current || live.GetEvent().GetDeltaReset() != nil {
		return nil
	}
	if next := receiver.Accept(live.GetEvent()); next == nil {
		w.skippedSome = true
	} else if receiver.sieve.Passes(w.redactor, next) {
		return w.send(parcel{Event: next})
	}
	return nil
}

// lookBack observes events from before the watch began, to learn whether an attempt that started
// then is still open.
func (w *watcher) lookBack(ctx context.Context, from int64) error {
	tail, err := w.feed.journal.Tail(ctx, w.tenant, w.run)
	if err != nil {
		return err
	}
	first, open := max(from-1, 0), attempts{}
	for e, err := range w.feed.journal.Read(ctx, tail, first) {
		if err != nil {
			return err
		}
		if e.GetSeq() > w.last {
			break
		}
		open.observe(e)
	}
	maps.Copy(open, w.open)
	w.first, w.open = first, open
	return nil
}
