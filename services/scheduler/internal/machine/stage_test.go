package machine_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var agentRuns = flag.Uint64("agents", 100, "how many random workflows of agents to run")

// rareSeeds always run. They come to a conversation at the edge of its window, two conversations of one agent,
// a retry just after a refused call, and an input that a paused run refuses.
var rareSeeds = []uint64{563, 1103, 3494, 4416}

// TestRandomAgentsKeepTheirPromises gives random agents a random model, random results and random
// people, between crashes, pauses and cancellations. The witness checks all that they emit and ask for.
// Each run is then recorded and replayed, and forked or retried twice over.
func TestRandomAgentsKeepTheirPromises(t *testing.T) {
	seen := map[string]bool{}
	for seed := range max(*agentRuns, slices.Max(rareSeeds)+1) {
		if seed >= *agentRuns && !slices.Contains(rareSeeds, seed) {
			continue
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &stage{cast: cast{rand.New(rand.NewPCG(seed, 1))}, witness: newWitness(t, seen), now: epoch, stored: map[string]machine.History{}}
			source := s.workflow()
			defer func() {
				if t.Failed() {
					t.Log(source + "\n" + s.transcript())
				}
			}()
			s.limits = config.Default().Limits
			s.limits.ToolResult = 300
			var err error
			s.definition, err = workflow.Parse(source, s.limits, nil)
			require.NoError(t, err)
			require.NotPanics(t, s.run)
		})
	}
	// One seed, picked with -run, does not come to everything.
	if strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		return
	}
	for kind := range strings.FieldsSeq(`run.completed run.failed run.cancelled agent.steered agent.iteration agent.recalled agent.mail_read
		tool result question review interrupted delegate revision repair report list save prepare drop_oldest sliding summarize paid fork`) {
		assert.True(t, seen[kind], "no run came to %s", kind)
	}
}

// stage plays the world around one run of agents.
type stage struct {
	cast
	*witness
	definition *workflow.Workflow
	limits     config.Limits
	// folded has been given nothing but the stored events.
	state, folded *machine.State
	now           time.Time
	stored        map[string]machine.History
}

func (s *stage) run() {
	s.state, s.folded = machine.New(s.definition, s.limits), machine.New(s.definition, s.limits)
	s.commit(s.state.Start("acme", "run_1", &eventv1.RunStarted{Input: &corev1.Json{Text: "{}"}}, s.now))
	s.play()
	s.record()
	s.fork()
	s.fork()
}

// play takes the run to its end.
func (s *stage) play() {
	for inputs := 0; ; inputs++ {
		require.Less(s.t, inputs, 20_000, "the run does not end")
		events, _ := s.state.Advance(s.now)
		s.commit(events)
		events, _ = s.state.Advance(s.now)
		s.commit(events)
		require.Empty(s.t, events, "one Advance must do all that can be done")
		require.Empty(s.t, machine.Diff(s.state, s.folded))

		moves := s.moves()
		if summary := s.state.Summary(); event.Final(summary.GetStatus()) {
			s.ended(summary)
			return
		}
		require.NotEmpty(s.t, moves, "the run is stuck")
		if s.now = s.now.Add(time.Microsecond); s.IntN(12) == 0 {
			s.meddle()
		} else {
			moves[s.IntN(len(moves))]()
		}
	}
}

func (s *stage) commit(events []*eventv1.Event) {
	for _, e := range events {
		data, err := proto.Marshal(e)
		require.NoError(s.t, err)
		stored := &eventv1.Event{}
		require.NoError(s.t, proto.Unmarshal(data, stored))
		s.observe(stored)
		require.NoError(s.t, s.folded.Fold(stored))
	}
}

// moves returns all that the run is waiting for.
func (s *stage) moves() []func() {
	var moves []func()
	effects, paused := s.state.Pending(), s.state.Summary().GetStatus() == runv1.RunStatus_RUN_STATUS_PAUSED
	for _, call := range effects.Calls {
		s.checkCall(call)
		moves = append(moves, func() { s.end(call) })
	}
	for _, chore := range effects.Chores {
		if move := s.do(chore); move != nil {
			moves = append(moves, move)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.approvals)) {
		moves = append(moves, func() { s.decide(s.approvals[id].GetApprovalRequested()) })
	}
	if !effects.Timer.IsZero() {
		require.True(s.t, effects.Timer.After(s.now), "the run's timer does not move it")
		if len(moves) == 0 || effects.Timer.Sub(s.now) < 10*time.Second {
			moves = append(moves, func() { s.now = effects.Timer })
		}
	}
	if paused {
		moves = append(moves, func() { s.take(s.state.Hold(false, "", s.now)) })
	}
	return moves
}

// take commits the events of an input, which may come with a refusal.
func (s *stage) take(events []*eventv1.Event, _ error) {
	s.commit(events)
}

// do returns how a chore moves the run, or nil.
func (s *stage) do(chore machine.Chore) func() {
	grant := func(slot *machine.Slot) func() {
		return func() {
			events, _ := s.state.Grant(slot.Ticket, s.now)
			s.commit(events)
		}
	}
	switch work := chore.Conversation; {
	case chore.Enqueue != nil:
		return func() { s.take(s.state.Assign(chore.Enqueue.Ticket, "w", s.now)) }
	case chore.Child != nil && chore.Child.Cancel == nil:
		call := machine.Call{Ticket: chore.Child.Ticket, Worker: &machine.WorkerCall{Tool: chore.Child.Ref, Arguments: chore.Child.Started.GetInput()}}
		s.checkCall(call)
		return func() { s.end(call) }
	case chore.Slot != nil && chore.Slot.Want:
		return grant(chore.Slot)
	case work == nil:
		return nil
	case work.Recall:
		return func() { s.commit(s.state.Recall(work.Slot.Ticket, s.stored[work.Slot.Agent+work.Slot.Key], s.now)) }
	case work.Slot.Want:
		return grant(work.Slot)
	case work.Save == nil:
		return func() { s.commit(s.state.Released(work.Slot.Ticket, s.now)) }
	default:
		s.checkMessages(work.Save.Messages)
		require.Equal(s.t, s.stored[work.Slot.Agent+work.Slot.Key].Version+1, work.Save.Version)
		return func() {
			s.stored[work.Slot.Agent+work.Slot.Key] = *work.Save
			s.commit(s.state.Released(work.Slot.Ticket, s.now))
		}
	}
}

// meddle does something that the run is not waiting for.
func (s *stage) meddle() {
	switch n := s.IntN(40); {
	case n == 0:
		s.commit(s.state.Cancel(&eventv1.Cancellation{Force: s.IntN(2) == 0}, s.now))
	case n < 10:
		s.take(s.state.Hold(true, "", s.now))
	case n < 20:
		s.now = s.now.Add(time.Duration(s.IntN(100)) * time.Second)
	case n < 30:
		s.take(s.state.Steer(s.oneOf(append(slices.Sorted(maps.Keys(s.running)), "")...), &eventv1.AgentSteered{Text: "Mind."}, s.now))
	default:
		s.state = machine.New(s.definition, s.limits)
		for _, e := range s.journal {
			require.NoError(s.t, s.state.Fold(e))
		}
	}
}
