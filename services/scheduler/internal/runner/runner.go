// Package runner drives runs: it folds a run from the journal, commits what the machine decides,
// and only then dispatches the effects.
package runner

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Journal is the part of *journal.Journal that a runner uses.
type Journal interface {
	Tail(ctx context.Context, tenant, run string) (*journal.Commit, error)
	Read(ctx context.Context, tail *journal.Commit, afterSeq int64) iter.Seq2[*eventv1.Event, error]
	Append(ctx context.Context, tail *journal.Commit, run *runv1.Run, events []*eventv1.Event) (*journal.Commit, error)
}

// Dispatcher is a *dispatch.Dispatcher.
type Dispatcher interface {
	Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error)
	Release(ctx context.Context, call machine.Call)
	CloseSandbox(ctx context.Context, request *brokerv1.CloseSandboxRequest) error
}

// Receipt settles a wake, as a *wake.Wake does.
type Receipt interface {
	Ack()
	Retry()
	Yield()
}

// Config is what a runner works with.
type Config struct {
	Journal    Journal
	Dispatcher Dispatcher
	// Definition returns the definition that a run is pinned to.
	Definition func(ctx context.Context, tenant, name, digest string) (*workflow.Workflow, error)
	// Arm has a run woken shortly before a time, even if this process is gone by then.
	Arm    func(ctx context.Context, tenant, run string, at time.Time) error
	Limits config.Limits
	Log    *slog.Logger
}

// Runner has a goroutine for each run that has an effect in flight, and nothing for the others.
type Runner struct {
	Config

	ctx      context.Context
	draining chan struct{}
	working  sync.WaitGroup

	mu      sync.Mutex
	drivers map[runKey]*driver
}

type runKey struct {
	tenant, id string
}

// New returns a runner that drops all its work when ctx ends.
func New(ctx context.Context, config Config) *Runner {
	return &Runner{Config: config, ctx: ctx, draining: make(chan struct{}), drivers: map[runKey]*driver{}}
}

// Wake has a run looked at because of the commit with this stream sequence or, given 0, because of
// a timer. It does not block, and must not be called once Drain has been.
func (r *Runner) Wake(tenant, run string, commit uint64, receipt Receipt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := runKey{tenant, run}
	d := r.drivers[key]
	if d == nil {
		d = newDriver(r, key)
		r.drivers[key] = d
		r.working.Go(d.run)
	}
	d.inbox.put(heldWake{commit, receipt})
}

// Drain commits the results of the calls in flight, starts no more, and returns when none is left
// or the runner's context ends. The next scheduler goes on from there.
func (r *Runner) Drain() {
	close(r.draining)
	r.working.Wait()
}

func (r *Runner) isDraining() bool {
	select {
	case <-r.draining:
		return true
	default:
		return false
	}
}

// retire removes a driver, unless a wake has just come for it and force is not set.
func (r *Runner) retire(d *driver, force bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !force && !d.inbox.empty() {
		return false
	}
	delete(r.drivers, d.key)
	return true
}
