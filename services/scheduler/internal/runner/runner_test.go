package runner_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
	"github.com/runmesh/runmesh/services/scheduler/internal/wake"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// schedule runs a scheduler until stop is called, which drains it.
func (r *rig) schedule(adjust func(*runner.Config)) (scheduler *runner.Runner, stop func()) {
	wakes := wake.NewSource(r.JetStream, wake.Options{Patience: 500 * time.Millisecond})
	config := r.config(wakes)
	adjust(&config)
	scheduler = runner.New(r.t.Context(), config)
	go wakes.KeepAlive(r.t.Context())
	return scheduler, meshtest.Go(r.t, func(ctx context.Context) error {
		_ = wakes.Deliver(ctx, func(w *wake.Wake) { scheduler.Wake(w.Tenant, w.Run, w.Commit, w) })
		scheduler.Drain()
		return nil
	})
}

func asIs(*runner.Config) {}

func count(events []*eventv1.Event, eventType string) int {
	n := 0
	for _, event := range events {
		if event.GetType() == eventType {
			n++
		}
	}
	return n
}

// signals is a receipt that says how it was settled.
type signals chan string

func (s signals) Since() uint64 { return 0 }
func (s signals) Ack()          { s <- "ack" }
func (s signals) Retry()        { s <- "retry" }
func (s signals) Yield()        { s <- "yield" }
func (s signals) Postpone()     { s <- "postpone" }

func TestANewOwnerAttachesToTheCallInFlight(t *testing.T) {
	r := newRig(t)
	began, finish := make(chan struct{}), make(chan struct{})
	r.world.intercept = func(_ context.Context, ticket *effectv1.Ticket) *effectv1.Failure {
		if ticket.GetCall().GetId() == "ask/turn/0/model" {
			close(began)
			<-finish
		}
		return nil
	}
	ctx, kill := context.WithCancel(t.Context())
	first := runner.New(ctx, r.config(wake.NewSource(r.JetStream, wake.Options{})))
	first.Wake(tenant, "run_1", r.start("run_1").Sequence, make(signals, 1))
	<-began
	kill()
	first.Drain()

	r.schedule(asIs)
	close(finish)
	r.awaitEnds(0, 1)
	assert.Equal(t, wantOutput, r.output("run_1"))
	assert.Zero(t, count(r.events("run_1"), "model.failed"), "an ordinary failover interrupts nothing")
}

// frozen holds its first dispatch until thaw is closed.
type frozen struct {
	runner.Dispatcher
	froze, thaw, sent chan struct{}
}

func (f frozen) Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	close(f.froze)
	<-f.thaw
	defer close(f.sent)
	return f.Dispatcher.Perform(ctx, call, wanted)
}

func TestAFrozenSchedulerThatWakesLateRepeatsNothing(t *testing.T) {
	r := newRig(t)
	config := r.config(wake.NewSource(r.JetStream, wake.Options{}))
	f := frozen{config.Dispatcher, make(chan struct{}), make(chan struct{}), make(chan struct{})}
	config.Dispatcher = f
	sleeper := runner.New(t.Context(), config)
	sleeper.Wake(tenant, "run_1", r.start("run_1").Sequence, make(signals, 1))
	<-f.froze

	r.schedule(asIs)
	r.awaitEnds(0, 1)
	before := len(r.events("run_1"))
	close(f.thaw)
	<-f.sent
	sleeper.Drain()

	assert.ElementsMatch(t, wantCalls, r.world.calls("run_1"))
	assert.Len(t, r.events("run_1"), before)
}

// backdated makes its first ticket look as if it had waited out an outage.
type backdated struct {
	runner.Dispatcher
	done atomic.Bool
}

func (b *backdated) Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	if !wanted.IsZero() && !b.done.Swap(true) {
		wanted = wanted.Add(-time.Hour)
	}
	return b.Dispatcher.Perform(ctx, call, wanted)
}

func TestACallThatWaitedForItsServiceIsNotInterrupted(t *testing.T) {
	r := newRig(t)
	r.schedule(func(config *runner.Config) { config.Dispatcher = &backdated{Dispatcher: config.Dispatcher} })
	r.start("run_1")
	r.awaitEnds(0, 1)
	assert.ElementsMatch(t, wantCalls, r.world.calls("run_1"))
	assert.Zero(t, count(r.events("run_1"), "sandbox.command_failed"))
}

// announcing tells of each timer that has been armed.
type announcing struct {
	runner.Timers
	armed chan time.Time
}

func (a announcing) Arm(ctx context.Context, tenant, run string, commit uint64, at time.Time) error {
	defer func() { a.armed <- at }()
	return a.Timers.Arm(ctx, tenant, run, commit, at)
}

func TestAWaitingRunHoldsNothingAndItsTimerOutlivesTheScheduler(t *testing.T) {
	cause, pause := fault.Workflow(fault.ModelFailed, "slow down"), durationpb.New(4*time.Second)
	for kind, failure := range map[string]*effectv1.Failure{
		"timer": {Error: cause, Transient: true, RetryAfter: pause},
		"limit": {Error: cause, Deferred: true, RetryAfter: pause},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			waitOut(t, kind, failure)
		})
	}
}

func waitOut(t *testing.T, kind string, failure *effectv1.Failure) {
	r := newRig(t)
	r.world.intercept = func(_ context.Context, ticket *effectv1.Ticket) *effectv1.Failure {
		if ticket.GetCall().GetId() != "ask/turn/0/model" || ticket.GetCall().GetAttempt() > 1 {
			return nil
		}
		return failure
	}
	armed := make(chan time.Time, 1)
	first, stop := r.schedule(func(config *runner.Config) { config.Timers = announcing{config.Timers, armed} })
	r.start("run_1")
	due := <-armed
	require.Eventually(t, func() bool { return first.Drivers() == 0 }, time.Minute, time.Millisecond)
	tail, err := r.journal.Tail(t.Context(), tenant, "run_1")
	require.NoError(t, err)
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_WAITING, tail.GetRun().GetStatus())
	assert.Equal(t, kind, tail.GetRun().GetWaitingOn()[0].GetKind())
	assert.Equal(t, due, tail.GetRun().GetWaitingOn()[0].GetEndTime().AsTime())
	stop()

	r.schedule(asIs)
	r.awaitEnds(0, 1)
	assert.Equal(t, wantOutput, r.output("run_1"))
	assert.False(t, r.events("run_1")[tail.LastSeq()].GetTime().AsTime().Before(due), "the retry came early")
}

func TestADrainCommitsTheCallInFlightAndStartsNoOther(t *testing.T) {
	r := newRig(t)
	began, finish := make(chan struct{}), make(chan struct{})
	r.world.intercept = func(_ context.Context, ticket *effectv1.Ticket) *effectv1.Failure {
		if ticket.GetCall().GetId() == "before/command" {
			close(began)
			<-finish
		}
		return nil
	}
	first, stop := r.schedule(asIs)
	r.start("run_1")
	<-began
	go func() {
		<-first.Draining()
		close(finish)
	}()
	stop()
	events := r.events("run_1")
	assert.Equal(t, "step.completed", events[len(events)-1].GetType())

	r.schedule(asIs)
	r.awaitEnds(0, 1)
	assert.ElementsMatch(t, wantCalls, r.world.calls("run_1"))
}

func TestAnUnknownEventStopsItsRunAndChangesNothing(t *testing.T) {
	r := newRig(t)
	first := r.start("run_1")
	run := proto.CloneOf(first.GetRun())
	run.LastSeq = 2
	tail, err := r.journal.Append(t.Context(), first, run, []*eventv1.Event{{Tenant: tenant, Seq: new(int64(2)), Type: "step.teleported"}})
	require.NoError(t, err)

	var log strings.Builder
	config := r.config(wake.NewSource(r.JetStream, wake.Options{}))
	config.Log = slog.New(slog.NewTextHandler(&log, nil))
	settled := make(signals, 1)
	runner.New(t.Context(), config).Wake(tenant, "run_1", tail.Sequence, settled)

	assert.Equal(t, "retry", <-settled)
	assert.Contains(t, log.String(), "which this build does not know")
	assert.Len(t, r.events("run_1"), 2)
	assert.Empty(t, r.world.calls("run_1"))
}

func TestTheBytesOfAStepDoNotGrowWithItsRun(t *testing.T) {
	r := newRig(t)
	stream, err := r.JetStream.Stream(t.Context(), topology.JournalStream)
	require.NoError(t, err)
	bytesAStep := func(steps int) float64 {
		source := "name: long\nsteps:\n"
		for i := range steps {
			source += fmt.Sprintf("  - {id: s%03d, run: ls}\n", i)
		}
		r.definition, err = workflow.Parse(source, r.Config.Limits, nil)
		require.NoError(t, err)
		before := stream.CachedInfo().State
		_, stop := r.schedule(asIs)
		defer stop()
		r.start(fmt.Sprintf("run_%03d", steps))
		r.awaitEnds(before.LastSeq, 1)
		after, err := stream.Info(t.Context())
		require.NoError(t, err)
		return float64(after.State.Bytes-before.Bytes) / float64(steps)
	}
	// Both are long enough to have recaps, whose shortcuts and numbers take a few bytes more in the longer.
	short, long := bytesAStep(100), bytesAStep(400)
	assert.LessOrEqual(t, long, 1.05*short)
}
