package machine_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var workflows = flag.Uint64("workflows", 300, "how many random workflows to run")

// TestRandomWorkflowsAgreeWithTheReference runs nested workflows whose calls end in random orders.
// Each call consumes something, which must add up in every step and in the run.
// A crash drops the state between any two commits, and may cut off the calls in flight.
func TestRandomWorkflowsAgreeWithTheReference(t *testing.T) {
	seen := map[string]bool{}
	for seed := range *workflows {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		root := &node{id: "root", kind: "sequence", condition: "true", attempts: 1, lists: [][]*node{g.list(3, []string{"input"}, false)}}
		source := "name: random\ntools: {echo: {http: {url: 'http://echo.test', method: GET}}}\noutput: ${{ steps.root }}\nsteps: " + listSource([]*node{root})
		definition, err := workflow.Parse(source, config.Default().Limits, nil)
		require.NoError(t, err, "seed %d:\n%s", seed, source)

		w := &simulation{t: t, random: g.Rand, definition: definition}
		got, want := w.run(), root.evaluate("", scope{"input": "7"}, 0)
		if want.err != nil {
			want.value = ""
		}
		require.Equal(t, want, got, "seed %d:\n%s", seed, source)
		w.checkUsage()
		for _, e := range w.journal {
			seen[e.GetType()], seen[e.GetToolFailed().GetError().GetCode()] = true, true
		}
	}
	for _, kind := range []string{"run.completed", "run.failed", "step.skipped", "step.retrying", "step.cancelled", "approval.resolved", "interrupted"} {
		assert.True(t, seen[kind], "no workflow came to %s", kind)
	}
}

// simulation plays the world around one run, on a clock of its own.
type simulation struct {
	t          *testing.T
	random     *rand.Rand
	definition *workflow.Workflow
	state      *machine.State
	journal    []*eventv1.Event
	now        time.Duration
	// open has the calls and approvals that wait for the world.
	open []*errand
	// bills are what the world said that the calls consumed.
	bills []bill
}

type errand struct {
	start   *eventv1.Event
	end     time.Duration
	unlucky bool
	wasCut  bool
}

func (w *simulation) time() time.Time { return epoch.Add(w.now) }

func (w *simulation) run() verdict {
	w.state = machine.New(w.definition, config.Default().Limits)
	w.commit(w.state.Start("acme", "run_1", &eventv1.RunStarted{Input: &corev1.Json{Text: "7"}}, w.time()))
	for {
		events, more := w.state.Advance(w.time())
		w.commit(events)
		if event.Final(w.state.Summary().GetStatus()) {
			break
		}
		if !more && !w.cutOff() {
			w.next()
		}
	}
	assert.Empty(w.t, w.open, "an ended run waits for nothing")
	last := w.journal[len(w.journal)-1]
	v := verdict{value: last.GetRunCompleted().GetOutput().GetText(), end: w.now}
	if err := last.GetRunFailed().GetError(); err != nil {
		v.err = &failure{err.GetKind(), err.GetCode(), err.GetMessage(), err.GetStep()}
	}
	return v
}

func (w *simulation) commit(events []*eventv1.Event) {
	for _, e := range events {
		w.observe(e)
	}
	if w.journal = append(w.journal, events...); w.random.IntN(8) > 0 {
		return
	}
	w.state = machine.New(w.definition, config.Default().Limits)
	for _, e := range w.journal {
		require.NoError(w.t, w.state.Fold(e))
	}
}

func (w *simulation) observe(e *eventv1.Event) {
	i := slices.IndexFunc(w.open, func(open *errand) bool { return open.start.GetStep() == e.GetStep() })
	switch {
	case e.GetToolStarted() != nil && i >= 0:
		require.True(w.t, w.open[i].wasCut, "%s was started twice", e.GetStep())
		w.open[i].start = e
	case e.GetToolStarted() != nil, e.GetApprovalRequested() != nil:
		duration, unlucky := fortune(e.GetStep(), w.now)
		w.open = append(w.open, &errand{start: e, end: w.now + duration, unlucky: unlucky})
	case e.GetToolFailed().GetRetryTime() != nil:
	case strings.HasPrefix(e.GetType(), "tool."), e.GetApprovalResolved() != nil:
		w.open = slices.Delete(w.open, i, i+1)
	}
}

func ticketOf(start *eventv1.Event) *effectv1.Ticket {
	return &effectv1.Ticket{Step: start.GetStep(), Call: start.GetCall()}
}

// cutOff now and then loses a call in flight, and reports whether it did.
func (w *simulation) cutOff() bool {
	for _, open := range w.open {
		if open.start.GetToolStarted() != nil && !open.wasCut && w.random.IntN(20) == 0 {
			open.wasCut = true
			w.commit(w.state.Record(machine.Result{Ticket: ticketOf(open.start)}, w.time()))
			return true
		}
	}
	return false
}

// next moves the clock to the run's timer or to the end of an errand, whichever comes first.
func (w *simulation) next() {
	timer := w.state.Pending().Timer
	if len(w.open) == 0 {
		require.True(w.t, timer.After(w.time()), "the run is stuck")
		w.now = timer.Sub(epoch)
		return
	}
	due := slices.MinFunc(w.open, func(a, b *errand) int { return int(a.end - b.end) })
	if !timer.IsZero() && timer.Sub(epoch) < due.end {
		require.True(w.t, timer.After(w.time()), "the run's timer does not move it")
		w.now = timer.Sub(epoch)
		return
	}
	w.now = due.end
	if asked := due.start.GetApprovalRequested(); asked != nil {
		decision := map[bool]eventv1.Decision{false: eventv1.Decision_DECISION_APPROVED, true: eventv1.Decision_DECISION_REJECTED}[due.unlucky]
		events, err := w.state.Decide(&eventv1.ApprovalResolved{Id: asked.GetId(), Decision: decision, Approver: "me"}, w.time())
		require.NoError(w.t, err)
		w.commit(events)
		return
	}
	result := machine.Result{Ticket: ticketOf(due.start), Value: &corev1.Json{Text: echo(due.start.GetToolStarted().GetArguments().GetText())}}
	if due.unlucky {
		result.Value, result.Failure = nil, &effectv1.Failure{Error: fault.Workflow(fault.ToolFailed, "unlucky")}
	}
	result.Usage = w.bill(due.start.GetStep())
	w.commit(w.state.Record(result, w.time()))
}
