// Package orphan deletes the sandboxes and the checkpoints whose owners are gone, which a crash or an
// outage has left behind.
package orphan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/direct"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
)

const (
	runPrefix = "run_"
	// passesPerSweep spaces out the look at checkpoints, which costs a read for each run that is stored.
	passesPerSweep = 72
)

// Reconciler holds what exists against what is live. An owner is always stored before anything is
// made for it, so whatever has none is an orphan. What it cannot tell, it leaves.
type Reconciler struct {
	Runner      *command.Runner
	Journal     *journal.Journal
	Direct      *direct.Sandboxes
	Checkpoints *checkpoint.Store
	// Foreign is set when this broker's folder has sandboxes of another journal, whose runs this one
	// cannot know.
	Foreign bool
}

// Run makes a pass now and at each interval, until ctx ends.
func (r *Reconciler) Run(ctx context.Context, interval time.Duration) {
	for pass := 0; ; pass++ {
		err := errors.Join(r.Direct.Rearm(ctx), r.closeSandboxes(ctx), r.dropOrigins(ctx), r.Runner.Snapshots.ForgetRetired(ctx))
		if pass%passesPerSweep == 0 {
			err = errors.Join(err, r.releaseCheckpoints(ctx))
		}
		if err != nil && ctx.Err() == nil {
			r.Runner.Node.Log.WarnContext(ctx, "the look for orphaned sandboxes was not complete, and will be repeated", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func (r *Reconciler) closeSandboxes(ctx context.Context) error {
	failures := make(chan error, len(r.Runner.Drivers))
	var looking sync.WaitGroup
	for name, provider := range r.Runner.Drivers {
		looking.Go(func() {
			if err := r.closeOf(ctx, name, provider); err != nil {
				failures <- fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	looking.Wait()
	close(failures)
	var all error
	for err := range failures {
		all = errors.Join(all, err)
	}
	return all
}

func (r *Reconciler) closeOf(ctx context.Context, name string, provider driver.Driver) error {
	// A provider that is elsewhere lists only what has this journal's tag.
	_, tagged := provider.(driver.Forgetter)
	ids, failure := provider.List(ctx)
	for _, id := range ids {
		state, err := r.stateOf(ctx, id.Tenant, id.Owner())
		if err == nil && (state == ended || state == unknown && (tagged || !r.Foreign)) {
			if err = r.Runner.Close(ctx, id, name); err == nil {
				r.Runner.Node.Log.InfoContext(ctx, "deleted an orphaned sandbox", "provider", name, "tenant", id.Tenant, "sandbox", id.Name)
			}
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (r *Reconciler) dropOrigins(ctx context.Context) (failure error) {
	for origin, err := range r.Runner.Snapshots.Origins(ctx) {
		if err != nil {
			return err
		}
		tenant, run := topology.RunOf(origin.Subject)
		state, err := r.stateOf(ctx, tenant, run)
		if err == nil && state != live {
			err = r.Runner.Snapshots.DropOrigin(ctx, tenant, run)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (r *Reconciler) releaseCheckpoints(ctx context.Context) error {
	holders, failure := r.Checkpoints.Holders(ctx)
	for _, holder := range holders {
		needed, err := r.needs(ctx, holder)
		if err == nil && !needed {
			if err := topology.AwaitBackup(ctx, r.Runner.Node.JetStream.Conn()); err != nil {
				return err
			}
			if err = r.Checkpoints.Release(ctx, holder.Tenant, holder.Name); err == nil {
				r.Runner.Node.Log.InfoContext(ctx, "released orphaned checkpoints", "tenant", holder.Tenant, "holder", holder.Name)
			}
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// needs is true of a run for as long as it is stored, and of a snapshot that its run may yet record.
func (r *Reconciler) needs(ctx context.Context, holder checkpoint.Holder) (bool, error) {
	owner, isSnapshot := strings.CutPrefix(holder.Name, snapshot.HolderPrefix)
	state, err := r.stateOf(ctx, holder.Tenant, owner)
	if err != nil || !isSnapshot || state == live {
		return state != unknown, err
	}
	found, err := r.Runner.Snapshots.Get(ctx, holder.Tenant, owner)
	return found != nil, err
}

type state int

const (
	live state = iota
	ended
	unknown
)

// stateOf takes for live whatever has no name of ours.
func (r *Reconciler) stateOf(ctx context.Context, tenant, owner string) (state, error) {
	var err error
	switch {
	case !topology.ValidName(tenant) || !topology.ValidName(owner):
	case strings.HasPrefix(owner, direct.Prefix):
		if _, err = topology.Doubt(ctx, r.Runner.Node.JetStream); err == nil {
			_, err = r.Direct.Get(ctx, driver.ID{Tenant: tenant, Name: owner})
		}
	case strings.HasPrefix(owner, runPrefix):
		var tail *journal.Commit
		if tail, err = r.Journal.Tail(ctx, tenant, owner); err == nil && event.Final(tail.GetRun().GetStatus()) {
			return ended, nil
		}
	}
	if status.Code(err) == codes.NotFound {
		return unknown, nil
	}
	return live, err
}
