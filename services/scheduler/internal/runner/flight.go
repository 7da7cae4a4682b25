package runner

import (
	"context"
	"errors"
	"time"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// flight is an attempt whose result the driver waits for.
type flight struct {
	call   machine.Call
	cancel context.CancelFunc
	// refused is set when the attempt is ours to start, and needs a fresh ticket.
	refused bool
}

// attemptKey is the number of the event that started an attempt.
type attemptKey int64

func keyOf(ticket *effectv1.Ticket) attemptKey {
	return attemptKey(ticket.GetStartedSeq())
}

// landing is the end of a flight.
type landing struct {
	flight *flight
	result machine.Result
	err    error
}

// land takes a flight's result, and reports whether its ticket was refused as stale.
func (d *driver) land(l landing) (stale bool, err error) {
	switch {
	case d.flights[keyOf(l.flight.call.Ticket)] != l.flight:
		return false, nil
	case errors.Is(l.err, dispatch.ErrStale):
		l.flight.refused = true
		return true, nil
	case l.err == nil:
		d.results = append(d.results, l.result)
	}
	return false, l.err
}

// reconcile makes the flights match what the run waits for. The driver starts the attempts of its
// own commit. It attaches to other attempts only as the run's owner, so that a scheduler which has
// lost a run falls silent after it first loses a race.
func (d *driver) reconcile(ctx context.Context, calls []machine.Call, own *journal.Commit, owner bool) {
	pending := make(map[attemptKey]bool, len(calls))
	for _, call := range calls {
		pending[keyOf(call.Ticket)] = true
		switch f := d.flights[keyOf(call.Ticket)]; {
		// It could not end without new steps, so it is left running for the next scheduler.
		case call.Talks() && d.isDraining():
			if f != nil {
				f.cancel()
				delete(d.flights, keyOf(call.Ticket))
			}
		case f != nil && f.refused, own != nil && call.Ticket.GetStartedSeq() >= own.GetFirstSeq():
			d.fly(ctx, call, d.checked)
		case f == nil && owner:
			d.fly(ctx, call, time.Time{})
		}
	}
	for key, f := range d.flights {
		if !pending[key] {
			f.cancel()
			delete(d.flights, key)
			d.working.Go(func() { d.Dispatcher.Release(d.ctx, f.call) })
		}
	}
}

func (d *driver) fly(ctx context.Context, call machine.Call, wanted time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	f := &flight{call: call, cancel: cancel}
	if d.flights[keyOf(call.Ticket)] = f; call.Talks() {
		d.listen(ctx, f)
	}
	d.working.Go(func() {
		defer cancel()
		result, err := d.Dispatcher.Perform(ctx, call, wanted)
		d.inbox.put(landing{f, result, err})
	})
}
