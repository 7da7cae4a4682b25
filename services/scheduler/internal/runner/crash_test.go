package runner_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
	"github.com/runmesh/runmesh/services/scheduler/internal/wake"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of the random crashes")
	randomRuns = flag.Int("runs", 30, "how many runs get random crashes")
)

// crashed has the rig's agent work for another, behind hooks and `prepare`.
const (
	crashed = `
name: test
agents:
  boss:
    model: m/m
    subagents: [helper]
    prepare: {model: m/other}
    before_tool: [{when: "${{ call.args.task == 'right' }}", then: change, with: {agent: helper, task: changed}}]
  helper:
    model: m/m
    tools: [run_code]
    after_tool: [{when: "${{ call.args.code == 'right' }}", then: change, with: {stdout: hidden}}]
steps:
  - {id: before, run: first, on_interrupt: retry}
  - {id: ask, agent: boss, prompt: "${{ steps.before.stdout }}", on_interrupt: retry}
  - {id: after, run: last, on_interrupt: retry}
output: ${{ [steps.ask.text, steps.ask.turns, steps.ask.usage.outputTokens, steps.after.stdout] }}
`
	crashedOutput = `["ran first, left, ran left, hidden, changed, ran left, hidden",2,6,"ran last"]`
)

func crashedCalls() []string {
	calls := []string{"before/command", "ask/turn/0/model", "ask/turn/1/model", "after/command"}
	for _, helper := range []string{"ask/helper[0]", "ask/helper[1]"} {
		calls = append(calls, helper+"/turn/0/model", helper+"/turn/0/tool/0", helper+"/turn/0/tool/1", helper+"/turn/1/model")
	}
	return calls
}

type boundary string

var boundaries = []boundary{"before append", "after append", "before dispatch", "after dispatch", "before ack", "after ack"}

// crossings is how often every run crosses each boundary, at the least.
const crossings = 6

// crash is the death of whichever scheduler takes a run across a boundary for the nth time.
type crash struct {
	run      string
	boundary boundary
	nth      int
}

// TestEveryCrashEndsInTheSameOutput has two schedulers compete for every run: nobody owns a
// partition, so each commit wakes either. One run is crashed at each crossing of each boundary, and
// more runs at several random ones. A crash also takes down whatever else that scheduler was doing.
func TestEveryCrashEndsInTheSameOutput(t *testing.T) {
	r := newRig(t)
	var err error
	r.definition, err = workflow.Parse(crashed, r.Config.Limits, nil)
	require.NoError(t, err)
	fate := &fate{planned: map[crash]bool{}, crossed: map[crash]int{}}
	var runs []string
	for _, b := range boundaries {
		for nth := 1; nth <= crossings; nth++ {
			runs = append(runs, fmt.Sprintf("run_%d", len(runs)))
			fate.planned[crash{runs[len(runs)-1], b, nth}] = true
		}
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *randomRuns {
		runs = append(runs, fmt.Sprintf("run_%d", len(runs)))
		for range 2 + random.IntN(3) {
			fate.planned[crash{runs[len(runs)-1], boundaries[random.IntN(len(boundaries))], 1 + random.IntN(crossings)}] = true
		}
	}

	for range 2 {
		meshtest.Go(t, func(ctx context.Context) error {
			for ctx.Err() == nil {
				live(ctx, r, fate)
			}
			return nil
		})
	}
	for _, run := range runs {
		r.start(run)
	}
	r.awaitEnds(0, len(runs))

	for _, run := range runs {
		assert.Equal(t, crashedOutput, r.output(run), "%s with seed %d", run, *seed)
		assert.ElementsMatch(t, crashedCalls(), r.world.calls(run), "%s with seed %d must make each call once", run, *seed)
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, fate.left()) }, time.Minute, 10*time.Millisecond,
		"every planned crash must happen; the last acknowledgements come after the runs' ends")
}

type fate struct {
	mu      sync.Mutex
	planned map[crash]bool
	crossed map[crash]int
}

func (f *fate) strikes(run string, b boundary) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crossed[crash{run, b, 0}]++
	now := crash{run, b, f.crossed[crash{run, b, 0}]}
	defer delete(f.planned, now)
	return f.planned[now]
}

func (f *fate) left() []crash {
	f.mu.Lock()
	defer f.mu.Unlock()
	var left []crash
	for c := range f.planned {
		left = append(left, c)
	}
	return left
}

// live runs one scheduler until it crashes.
func live(ctx context.Context, r *rig, fate *fate) {
	ctx, die := context.WithCancel(ctx)
	defer die()
	wakes := wake.NewSource(r.JetStream, wake.Options{Patience: 150 * time.Millisecond})
	go wakes.KeepAlive(ctx)

	config := r.config(wakes)
	m := &mortal{config.Journal, config.Dispatcher, ctx, die, fate}
	config.Journal, config.Dispatcher = m, m
	scheduler := runner.New(ctx, config)
	_ = wakes.Deliver(ctx, func(w *wake.Wake) { scheduler.Wake(w.Tenant, w.Run, w.Commit, mortalReceipt{m, w}) })
	die()
	scheduler.Drain()
}

// mortal stands between a runner and all that it touches. Once dead, it lets nothing through.
type mortal struct {
	runner.Journal
	runner.Dispatcher

	alive context.Context
	die   context.CancelFunc
	fate  *fate
}

// survives reports whether the scheduler gets across a boundary.
func (m *mortal) survives(run string, b boundary) bool {
	if m.alive.Err() == nil && m.fate.strikes(run, b) {
		m.die()
	}
	return m.alive.Err() == nil
}

// cross does something between two boundaries. What has begun is not cut short, so that each
// boundary is certain to be crossed, whatever else kills the scheduler meanwhile.
func cross[T any](ctx context.Context, m *mortal, run, what string, do func(context.Context) (T, error)) (T, error) {
	var none T
	if !m.survives(run, boundary("before "+what)) {
		return none, context.Canceled
	}
	result, err := do(context.WithoutCancel(ctx))
	if m.fate.strikes(run, boundary("after "+what)) {
		m.die()
	}
	if m.alive.Err() != nil {
		return none, context.Canceled
	}
	return result, err
}

func (m *mortal) Append(ctx context.Context, tail *journal.Commit, run *runv1.Run, events []*eventv1.Event) (*journal.Commit, error) {
	return cross(ctx, m, run.GetId(), "append", func(ctx context.Context) (*journal.Commit, error) {
		return m.Journal.Append(ctx, tail, run, events)
	})
}

func (m *mortal) Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	return cross(ctx, m, call.Ticket.GetRunId(), "dispatch", func(ctx context.Context) (machine.Result, error) {
		return m.Dispatcher.Perform(ctx, call, wanted)
	})
}

type mortalReceipt struct {
	*mortal
	wake *wake.Wake
}

func (m mortalReceipt) Since() uint64 { return m.wake.Since() }

func (m mortalReceipt) Ack() {
	_, _ = cross(m.alive, m.mortal, m.wake.Run, "ack", func(context.Context) (any, error) {
		m.wake.Ack()
		return nil, nil
	})
}

func (m mortalReceipt) Retry() {
	if m.alive.Err() == nil {
		m.wake.Retry()
	}
}

// Yield is what a runner does as its context ends, and what a killed process has no time for.
func (mortalReceipt) Yield() {}

func (m mortalReceipt) Postpone() { m.Retry() }
