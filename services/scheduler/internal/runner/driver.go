package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// nearby is how close a timer must be to be waited for in memory. It is also how long an idle
// driver waits for the wake of its own last commit, which saves folding the run again.
const nearby = time.Second

// errBehind keeps a wake from being settled on the word of a NATS server that does not yet know that it
// has lost the lead.
var errBehind = status.Error(codes.Unavailable, "NATS answered with an older commit than it had before")

// driver works on one run, on one goroutine.
//
// It holds the wake of the run's latest commit for as long as the run has work that is not yet
// durable, so that if this process dies, the wake comes again and another driver takes over.
type driver struct {
	*Runner
	key   runKey
	inbox *inbox
	// release gives back its place among the active runs, once it has one. The runner's lock guards it.
	release func()

	folded
	// checked is when tail was last known to be the run's latest commit.
	checked time.Time
	// leads is set once a wake has come. Until then the driver only records inputs.
	leads bool
	// more is set when the latest commit left steps that can start.
	more bool
	// effects are what the run waits for after the commit effectsOf.
	effects   machine.Effects
	effectsOf *journal.Commit

	wakes    []heldWake
	requests []*request
	results  []machine.Result
	flights  map[attemptKey]*flight
	// remarks are yet to be heard, and unanswered have been.
	remarks, unanswered []remark
	// claims give up the workers' places that were kept for events which are not yet committed.
	claims []func()
	// doing has the ids of the chores that have begun and not ended.
	doing map[string]bool
}

type heldWake struct {
	commit uint64
	Receipt
}

func (d *driver) run() {
	ctx, stopFlights := context.WithCancel(d.ctx)
	defer stopFlights()
	err := d.drive(ctx)
	if err == nil {
		return
	}
	d.retire(d, true)
	for _, m := range d.inbox.take() {
		switch m := m.(type) {
		case heldWake:
			d.wakes = append(d.wakes, m)
		case *request:
			d.requests = append(d.requests, m)
		}
	}
	switch {
	case d.ctx.Err() != nil || d.isDraining():
		err = rpc.ErrStopping
		d.settleWakes(Receipt.Yield)
	case d.tail == nil && status.Code(err) == codes.NotFound:
		d.settleWakes(Receipt.Ack)
	default:
		d.Log.Error("a run cannot go on, and will be tried again", "tenant", d.key.tenant, "run", d.key.id, "error", err)
		d.settleWakes(Receipt.Retry)
	}
	d.answerRequests(err)
}

// drive returns nil once the driver has retired with nothing left to do.
func (d *driver) drive(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in runmesh: %v\n%s", cause, debug.Stack())
		}
	}()
	alarm, draining := time.NewTimer(nearby), d.draining
	defer alarm.Stop()
	for {
		rang := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-draining:
			draining = nil
		case <-alarm.C:
			rang = true
		case <-d.inbox.ready:
		}
		owner, timer, err := d.step(ctx)
		if err != nil {
			return err
		}
		switch {
		case d.busy() || len(d.wakes) > 0:
			if alarm.Stop(); !timer.IsZero() && !d.isDraining() {
				alarm.Reset(time.Until(timer))
			}
		case (owner || rang || d.state == nil || d.isDraining()) && d.retire(d, false):
			return nil
		default:
			alarm.Reset(nearby)
		}
	}
}

// step handles all that has come. It returns whether the driver had the wake of the latest commit,
// and the run's next timer.
func (d *driver) step(ctx context.Context) (owner bool, timer time.Time, err error) {
	if err := d.receive(ctx); err != nil {
		return false, timer, err
	}
	d.ackSupersededWakes()
	if len(d.wakes) > 0 && d.Advances != nil && !d.Advances(d.tail.GetRun()) {
		d.settleWakes(Receipt.Postpone)
	}
	d.leads = d.leads || len(d.wakes) > 0
	if !d.leads && len(d.requests)+len(d.flights) == 0 {
		return false, timer, nil
	}
	own, err := d.commit(ctx)
	if err != nil {
		return false, timer, err
	}
	d.answerRequests(nil)
	d.ackSupersededWakes()
	owner = len(d.wakes) > 0
	if d.more {
		d.inbox.put(nil)
	}

	effects := d.pending()
	d.reconcile(ctx, effects.Calls, own, owner)
	d.answerRemarks()
	if d.leads {
		d.beginChores(ctx, effects.Chores)
	}
	return owner, effects.Timer, d.park(ctx, effects.Timer)
}

// pending works the effects out once for each commit, though the commit's own wake brings the driver back.
func (d *driver) pending() machine.Effects {
	if d.effectsOf != d.tail {
		d.effects, d.effectsOf = d.state.Pending(), d.tail
	}
	return d.effects
}

// receive sorts the inbox, and reads the journal's tail if anything there may be news.
func (d *driver) receive(ctx context.Context) error {
	look := false
	var failure error
	for _, m := range d.inbox.take() {
		switch m := m.(type) {
		case heldWake:
			d.wakes = append(d.wakes, m)
			look = look || d.checked.IsZero() || m.commit == 0 || m.commit > d.tail.Sequence
		case landing:
			stale, err := d.land(m)
			look, failure = look || stale, errors.Join(failure, err)
		case remark:
			d.remarks = append(d.remarks, m)
		case *request:
			d.requests, look = append(d.requests, m), true
		case choreEnd:
			failure = errors.Join(failure, d.endChore(m))
		}
	}
	if failure != nil || !look {
		return failure
	}
	if err := d.readTail(ctx); err != nil {
		return err
	}
	for i, wake := range d.wakes {
		if wake.Since() > d.tail.Sequence {
			return errBehind
		} else if wake.commit == 0 {
			d.wakes[i].commit = d.tail.Sequence
		}
	}
	return nil
}

// ackSupersededWakes lets go of the wakes of earlier commits: the latest has one of its own.
func (d *driver) ackSupersededWakes() {
	d.wakes = slices.DeleteFunc(d.wakes, func(wake heldWake) bool {
		superseded := wake.commit < d.tail.Sequence
		if superseded {
			wake.Ack()
		}
		return superseded
	})
}

func (d *driver) busy() bool {
	return len(d.flights) > 0 || len(d.doing) > 0 || d.more
}

// park settles the wakes of a run that has nothing in flight, so that it holds nothing here.
func (d *driver) park(ctx context.Context, timer time.Time) error {
	switch {
	case d.busy() || len(d.wakes) == 0:
	case d.isDraining():
		d.settleWakes(Receipt.Yield)
	case timer.IsZero():
		if d.armed.After(time.Now()) {
			d.Timers.Disarm(ctx, d.key.tenant, d.key.id)
		}
		d.armed = timer
		d.settleWakes(Receipt.Ack)
	case time.Until(timer) > nearby:
		if err := d.Timers.Arm(ctx, d.key.tenant, d.key.id, d.tail.Sequence, timer); err != nil {
			return err
		}
		d.armed = timer
		d.settleWakes(Receipt.Ack)
	}
	return nil
}

func (d *driver) settleWakes(settle func(Receipt)) {
	for _, wake := range d.wakes {
		settle(wake.Receipt)
	}
	d.wakes = nil
}
