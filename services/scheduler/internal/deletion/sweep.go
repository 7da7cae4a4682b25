package deletion

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/scheduler/internal/index"
)

const (
	// sweepInterval is the longest pause between two looks at the index.
	sweepInterval = 10 * time.Second
	// sweepPage is how many runs one query of the index gives.
	sweepPage = 500
)

// FinishBuried finishes the deletions that a crash or an outage cut short, until ctx ends or one fails.
func (d *Deleter) FinishBuried(ctx context.Context) error {
	return repeat(ctx, sweepInterval, func() (bool, error) {
		buried, err := d.Index.Buried(ctx, sweepPage)
		if err != nil {
			return false, err
		}
		for _, b := range buried {
			tombstone, err := d.Journal.At(ctx, b.Sequence)
			if err != nil {
				return false, err
			}
			if _, err := d.finish(ctx, tombstone); err != nil {
				return false, err
			}
		}
		return len(buried) == sweepPage, nil
	})
}

// ForgetErased frees the ids, and so the idempotency keys, of the runs that were erased long enough
// ago, until ctx ends or something fails.
func (d *Deleter) ForgetErased(ctx context.Context) error {
	window := time.Duration(d.Retention.DeletedKeys)
	return repeat(ctx, min(window, sweepInterval), func() (bool, error) {
		erased, err := d.Index.ErasedBefore(ctx, time.Now().Add(-window), sweepPage)
		if err != nil || len(erased) == 0 {
			return false, err
		}
		var horizon uint64
		for _, tombstone := range erased {
			horizon = max(horizon, tombstone.Sequence)
		}
		if err := d.Journal.RaiseHorizon(ctx, horizon); err != nil {
			return false, err
		}
		for _, tombstone := range erased {
			if err := d.Journal.Forget(ctx, tombstone.Tenant, tombstone.Run, tombstone.Sequence); err != nil {
				return false, err
			}
			d.Index.Forget(tombstone)
			if err := d.pace(ctx, 1); err != nil {
				return false, err
			}
		}
		return len(erased) == sweepPage, nil
	})
}

// DeleteExpired deletes the runs that ended long enough ago, until ctx ends or something fails.
func (d *Deleter) DeleteExpired(ctx context.Context) error {
	age := time.Duration(d.Retention.EndedRuns)
	var after index.Key
	return repeat(ctx, min(age, sweepInterval), func() (bool, error) {
		expired, err := d.Index.EndedBefore(ctx, time.Now().Add(-age), after, sweepPage)
		if err != nil {
			return false, err
		}
		for _, run := range expired {
			if err := d.expire(ctx, run); err != nil {
				return false, err
			}
			after = run.Key
		}
		if len(expired) < sweepPage {
			after = index.Key{}
		}
		return after != index.Key{}, nil
	})
}

// expire leaves a run that cannot be deleted for the next sweep, so that it holds up no other.
func (d *Deleter) expire(ctx context.Context, run index.Ended) error {
	count := 1
	tombstone, err := d.bury(ctx, run.Tenant, run.Run)
	switch {
	case err == nil:
		if count, err = d.finish(ctx, tombstone); err != nil {
			return err
		}
	case status.Code(err) != codes.NotFound && ctx.Err() == nil:
		d.Log.WarnContext(ctx, "a run past its retention cannot be deleted yet", "tenant", run.Tenant, "run", run.Run, "error", err)
	}
	return d.pace(ctx, count)
}

// pace leaves the journal to others for as long as the rate gives a count of runs.
func (d *Deleter) pace(ctx context.Context, count int) error {
	return sleep(ctx, time.Duration(count)*time.Second/time.Duration(d.Retention.Rate))
}

// repeat calls sweep again at once when it reports that there is more, and else after an interval.
func repeat(ctx context.Context, interval time.Duration, sweep func() (more bool, err error)) error {
	for {
		more, err := sweep()
		if err == nil && !more {
			err = sleep(ctx, interval)
		}
		if err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
