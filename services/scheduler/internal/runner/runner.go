// Package runner drives runs: it folds a run from the journal, commits what the machine decides,
// and only then dispatches the effects.
package runner

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Journal is the part of *journal.Journal that a runner uses.
type Journal interface {
	Tail(ctx context.Context, tenant, run string) (*journal.Commit, error)
	Read(ctx context.Context, tail *journal.Commit, afterSeq int64) iter.Seq2[*eventv1.Event, error]
	Doubt(ctx context.Context) (again bool, err error)
	Append(ctx context.Context, tail *journal.Commit, run *runv1.Run, events []*eventv1.Event) (*journal.Commit, error)
}

// Dispatcher is a *dispatch.Dispatcher.
type Dispatcher interface {
	Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error)
	Converse(ctx context.Context, call machine.Call, hear dispatch.Hearer)
	Release(ctx context.Context, call machine.Call)
}

// Timers has a run woken shortly before a time, even if this process is gone by then. It is a
// *wake.Source.
type Timers interface {
	Arm(ctx context.Context, tenant, run string, commit uint64, at time.Time) error
	Disarm(ctx context.Context, tenant, run string)
}

// Receipt settles a wake, as a *wake.Wake does.
type Receipt interface {
	Since() uint64
	Ack()
	Retry()
	Yield()
	Postpone()
}

// Config is what a runner works with.
type Config struct {
	Journal    Journal
	Dispatcher Dispatcher
	// Definition returns the definition that a run is pinned to.
	Definition func(ctx context.Context, tenant, name string, started *eventv1.RunStarted) (*workflow.Workflow, error)
	// Chore does one, and returns a result for the run if that gave one.
	Chore func(ctx context.Context, chore machine.Chore) (*machine.Result, error)
	// Advances, when set, says which runs this runner may advance. It still records others' inputs.
	Advances func(*runv1.Run) bool
	// Identify returns the DID of the last agent of a lineage.
	Identify func(*corev1.Lineage) string
	// Redactor has the server's rules.
	Redactor *redact.Redactor
	// Place returns the broker at which a run's sandbox is to go on.
	Place func(run string, home machine.Home) string
	// Claim, when set, keeps a place for an attempt at a free worker. giveUp is for a start that is not committed.
	Claim func(queue string, ticket *effectv1.Ticket) (worker string, giveUp func())
	// Active bounds the runs that it advances at once. The wakes of others wait in NATS.
	Active *quota.Pool
	Timers Timers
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
	parked  *parking
}

type runKey struct {
	tenant, id string
}

// New returns a runner that drops all its work when ctx ends.
func New(ctx context.Context, config Config) *Runner {
	return &Runner{Config: config, ctx: ctx, draining: make(chan struct{}), drivers: map[runKey]*driver{}, parked: newParking()}
}

// Wake has a run looked at because of the commit with this stream sequence or, given 0, because of
// a timer. It does not block, and must not be called once Drain has been.
func (r *Runner) Wake(tenant, run string, commit uint64, receipt Receipt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := runKey{tenant, run}
	if d := r.drivers[key]; d == nil || d.release == nil {
		release, err := r.Active.Take(context.Background(), tenant, 1)
		if err != nil {
			receipt.Postpone()
			return
		}
		r.driverOf(key).release = release
	}
	r.drivers[key].inbox.put(heldWake{commit, receipt})
}

// Input is something from outside a run, such as a signal, as a call of one of the state's methods.
// It may be called more than once, and the last call counts.
type Input func(state *machine.State, now time.Time) ([]*eventv1.Event, error)

// Apply commits the events of an input, and returns the run's latest commit. Any scheduler may
// apply one: the commit wakes the run's owner.
func (r *Runner) Apply(ctx context.Context, tenant, run string, input Input) (*journal.Commit, error) {
	request := &request{input: input, done: make(chan struct{})}
	r.mu.Lock()
	if r.isDraining() {
		r.mu.Unlock()
		return nil, rpc.ErrStopping
	}
	r.driverOf(runKey{tenant, run}).inbox.put(request)
	r.mu.Unlock()
	select {
	case <-request.done:
		return request.tail, request.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// driverOf needs the lock.
func (r *Runner) driverOf(key runKey) *driver {
	d := r.drivers[key]
	if d == nil {
		d = &driver{Runner: r, key: key, inbox: newInbox(), folded: r.parked.take(key), flights: map[attemptKey]*flight{}, doing: map[string]bool{}}
		r.drivers[key] = d
		r.working.Go(d.run)
	}
	return d
}

// Drain commits the results of the calls in flight, starts no more, and returns when none is left
// or the runner's context ends. The next scheduler goes on from there.
func (r *Runner) Drain() {
	r.mu.Lock()
	close(r.draining)
	r.mu.Unlock()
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

// retire removes a driver and keeps its state, unless something has just come for it. With force it
// is removed regardless, and its state, which may not be the journal's, is dropped.
func (r *Runner) retire(d *driver, force bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !force && !d.inbox.empty() {
		return false
	}
	if delete(r.drivers, d.key); d.release != nil {
		d.release()
	}
	if !force {
		r.parked.put(d.key, d.folded)
	}
	return true
}
