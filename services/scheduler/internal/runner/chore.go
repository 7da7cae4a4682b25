package runner

import (
	"context"
	"errors"

	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// choresAtOnce bounds one run's, so that a wide map starts its children at a steady pace.
const choresAtOnce = 32

type choreEnd struct {
	id     string
	result *machine.Result
	err    error
}

// beginChores begins those that this driver has not. The end of each brings the driver back here.
func (d *driver) beginChores(ctx context.Context, pending []machine.Chore) {
	begun := make(map[string]bool, len(pending))
	for _, chore := range pending {
		if d.chores[chore.ID] {
			begun[chore.ID] = true
		} else if len(d.doing) < choresAtOnce && !d.doing[chore.After] && !d.doing[chore.ID] {
			begun[chore.ID] = true
			d.doing[chore.ID] = true
			d.working.Go(func() {
				result, err := d.Chore(ctx, chore)
				d.inbox.put(choreEnd{chore.ID, result, err})
			})
		}
	}
	d.chores = begun
}

func (d *driver) endChore(end choreEnd) error {
	if delete(d.doing, end.id); end.result != nil {
		d.results = append(d.results, *end.result)
	}
	// The wake is yielded, so the next scheduler does the chore again, and calls in flight can still end here.
	if d.isDraining() && errors.Is(end.err, rpc.ErrStopping) {
		return nil
	}
	return end.err
}
