package machine_test

import (
	"math/rand/v2"
	"slices"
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
	"github.com/runmesh/runmesh/services/scheduler/internal/recording"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// world runs a workflow whose calls give what depends on their arguments alone.
type world struct {
	t          *testing.T
	random     *rand.Rand
	definition *workflow.Workflow
	state      *machine.State
	journal    []*eventv1.Event
	now        time.Time
	// failing is how many calls in a hundred fail, and done counts those that succeeded, by id.
	failing int
	done    map[string]int
}

// timeless leaves nothing in a workflow whose outcome depends on which call ends first, or that hides a failure.
func timeless(n *node) {
	n.timeout, n.continues, n.attempts, n.tolerate = 0, false, 1, 0
	switch n.kind {
	case "parallel":
		n.strategy = "all"
	case "loop":
		n.strategy, n.count = "times", min(n.count, mostPasses)
	}
	for _, inner := range slices.Concat(n.lists...) {
		timeless(inner)
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
	root := &node{id: "root", kind: "sequence", condition: "true", lists: [][]*node{g.list(3, []string{"input"}, false)}}
	timeless(root)
	source := "name: random\ntools: {echo: {http: {url: 'http://echo.test', method: GET}}}\noutput: ${{ steps.root }}\nsteps: " + listSource([]*node{root})
	definition, err := workflow.Parse(source, config.Default().Limits, nil)
	require.NoError(t, err)
	return &world{t: t, random: g.Rand, definition: definition, now: epoch}
}

// run returns the last event of a new run, or of a fork of the latest.
func (w *world) run(fork *machine.Fork) *eventv1.Event {
	started := &eventv1.RunStarted{Input: &corev1.Json{Text: "7"}}
	if w.state = machine.New(w.definition, config.Default().Limits); fork == nil {
		w.journal, w.done = w.state.Start("acme", "run_1", started, w.now), map[string]int{}
	} else {
		var err error
		fork.Definition = w.definition
		w.journal, err = w.state.Fork("acme", "run_2", started, w.journal, fork, w.now)
		require.NoError(w.t, err)
	}
	for {
		events, _ := w.state.Advance(w.now)
		if w.journal = append(w.journal, events...); event.Final(w.state.Summary().GetStatus()) {
			return w.journal[len(w.journal)-1]
		}
		w.now = w.now.Add(time.Millisecond)
		w.journal = append(w.journal, w.move()...)
	}
}

func (w *world) move() []*eventv1.Event {
	effects := w.state.Pending()
	for _, wait := range w.state.Summary().GetWaitingOn() {
		if wait.GetKind() == "approval" && (len(effects.Calls) == 0 || w.random.IntN(2) == 0) {
			events, err := w.state.Decide(decisionOf("approve", wait.GetName(), "me", "", ""), w.now)
			require.NoError(w.t, err)
			return events
		}
	}
	if len(effects.Calls) == 0 {
		require.False(w.t, effects.Timer.IsZero(), "the run is stuck")
		w.now = slices.MaxFunc([]time.Time{w.now, effects.Timer}, time.Time.Compare)
		return nil
	}
	call := effects.Calls[w.random.IntN(len(effects.Calls))]
	result := machine.Result{Ticket: call.Ticket, Failure: &effectv1.Failure{Error: fault.Workflow(fault.ToolFailed, "unlucky")}}
	if w.random.IntN(100) >= w.failing {
		result.Failure, result.Value = nil, &corev1.Json{Text: echo(call.HTTP.GetArguments().GetText())}
		w.done[call.Ticket.GetCall().GetId()]++
	}
	return w.state.Record(result, w.now)
}

// anyStep returns the path of one that a history began or skipped, and that event's place.
func anyStep(random *rand.Rand, history []*eventv1.Event) (string, int) {
	for {
		if i := random.IntN(len(history)); history[i].GetStepStarted() != nil || history[i].GetStepSkipped() != nil {
			return history[i].GetStep(), i
		}
	}
}

func TestRandomForksWithNothingChangedEndAlike(t *testing.T) {
	for seed := range *workflows {
		w := newWorld(t, seed)
		want := w.run(nil).GetRunCompleted()
		require.NotNil(t, want, "seed %d", seed)
		for range 3 {
			step, place := anyStep(w.random, w.journal)
			earlier := w.journal[:place]
			w.done = map[string]int{}
			require.Equal(t, want.GetOutput().GetText(), w.run(&machine.Fork{Step: step}).GetRunCompleted().GetOutput().GetText(), "seed %d at %s", seed, step)
			for _, e := range earlier {
				require.Zero(t, w.done[e.GetCall().GetId()], "seed %d at %s: an earlier call was made again", seed, step)
			}
		}
	}
}

func TestRandomRetriesRepeatNothingThatSucceeded(t *testing.T) {
	retries := 0
	for seed := range *workflows {
		w := newWorld(t, seed)
		want := w.run(nil).GetRunCompleted().GetOutput().GetText()
		w.failing = 20
		last := w.run(nil)
		for ; last.GetRunFailed() != nil; retries++ {
			require.Equal(t, "unlucky", last.GetRunFailed().GetError().GetMessage(), "seed %d", seed)
			last = w.run(&machine.Fork{Retry: true})
		}
		require.Equal(t, want, last.GetRunCompleted().GetOutput().GetText(), "seed %d", seed)
		for id, count := range w.done {
			require.Equal(t, 1, count, "seed %d: %s", seed, id)
		}
		_, warning, err := recording.Record(w.definition, w.journal, nil, config.Default().Limits)
		require.NoError(t, err)
		require.Empty(t, warning, "seed %d", seed)
	}
	assert.NotZero(t, retries)
}

// anyFork returns one of any kind at some place of the run that has just ended.
func (s *stage) anyFork() *machine.Fork {
	if s.state.Summary().GetError() != nil && s.IntN(2) == 0 {
		return &machine.Fork{Retry: true}
	}
	for range 20 {
		switch e := s.journal[s.IntN(len(s.journal))]; {
		case e.GetAgentTurnStarted() != nil:
			return &machine.Fork{Step: e.GetAgent(), Turn: new(e.GetAgentTurnStarted().GetIndex()), Feedback: s.oneOf("", "Mind."), System: new(s.oneOf("", "New."))}
		case e.GetAgentSettled() != nil:
			return &machine.Fork{Step: e.GetStep(), KeepConversation: true, Feedback: "More."}
		case e.GetStepStarted() != nil:
			return &machine.Fork{Step: e.GetStep(), Output: s.oneOf("", "", "1")}
		}
	}
	return nil
}

// fork goes on in a fork of the run that has just ended, under a new witness.
func (s *stage) fork() {
	fork, state := s.anyFork(), machine.New(s.definition, s.limits)
	if fork == nil {
		return
	}
	fork.Definition = s.definition
	events, err := state.Fork("acme", "run_2", &eventv1.RunStarted{Input: &corev1.Json{Text: "{}"}}, s.journal, fork, s.now)
	if err != nil {
		require.ErrorAs(s.t, err, new(*machine.Refusal))
		return
	}
	s.witness, s.state, s.folded = newWitness(s.t, s.seen), state, machine.New(s.definition, s.limits)
	s.commit(events)
	s.play()
}

// record checks that the run which has just ended replays, and that each of its moments can be shown.
func (s *stage) record() {
	text, warning, err := recording.Record(s.definition, s.journal, nil, s.limits)
	require.NoError(s.t, err)
	read, err := recording.Read(text, s.limits)
	require.NoError(s.t, err)
	replayed, err := read.Replay(s.definition, s.limits)
	require.NoError(s.t, err)
	require.Empty(s.t, warning+replayed.Difference+replayed.Obstacle)
	require.Equal(s.t, text, string(replayed.Updated))

	state := machine.New(s.definition, s.limits)
	for _, e := range s.journal {
		require.NoError(s.t, state.Fold(e))
		require.Equal(s.t, e.GetSeq(), state.Summary().GetLastSeq())
	}
}
