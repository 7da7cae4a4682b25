package dispatch

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// find attaches to an attempt that another scheduler started. The journal says where only for a sandbox's
// calls, so for the rest it asks every replica. Each that does not have it then refuses a late start.
func (d *Dispatcher) find(ctx context.Context, call machine.Call) (machine.Result, error) {
	if call.Home != nil {
		return d.attach(ctx, call, call.Home.Broker)
	}
	ids, err := d.serviceOf(call).Heard(ctx, d.patience(nil))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		machine.Result
		err error
	}
	answers := make(chan answer, len(ids))
	for _, id := range ids {
		go func() {
			result, err := d.attach(ctx, call, id)
			answers <- answer{result, err}
		}()
	}
	for range ids {
		a := <-answers
		if err = cmp.Or(err, a.err); a.err == nil && !a.CutOff() {
			return a.Result, nil
		}
	}
	return machine.Result{Ticket: call.Ticket}, err
}

// attach waits for an attempt at one replica, through that replica's outages.
func (d *Dispatcher) attach(ctx context.Context, call machine.Call, id string) (machine.Result, error) {
	for {
		to, err := d.serviceOf(call).Named(ctx, id, d.patience(call.Home))
		if errors.Is(err, replica.ErrLost) {
			return machine.Result{Ticket: call.Ticket}, nil
		} else if err != nil {
			return machine.Result{}, err
		}
		if result, err := send(ctx, to, call, time.Time{}); !isOutage(status.Code(err)) || !rest(ctx) {
			return outcome(result, err)
		}
	}
}
