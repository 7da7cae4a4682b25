package machine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func TestFoldRefusesWhatItCannotPlace(t *testing.T) {
	completed := &eventv1.Event_StepCompleted{StepCompleted: &eventv1.StepCompleted{}}
	for want, event := range map[string]*eventv1.Event{
		`is a "step.teleported", which this build does not know; upgrade runmesh`: {Seq: new(int64(4)), Type: "step.teleported", Step: "a"},
		"the event 9 cannot follow the event 3":                                   {Seq: new(int64(9)), Step: "a", Payload: completed},
		"does not fit the workflow":                                               {Seq: new(int64(4)), Step: "b", Payload: completed},
	} {
		p := newPlayer(t, "name: test\nsteps: [{id: a, run: ls}]")
		p.play("start {}")
		assert.ErrorContains(t, p.state.Fold(event), want)
	}
}

func TestACallThatIsAlwaysCutOffEnds(t *testing.T) {
	p := newPlayer(t, "name: test\nsteps: [{id: a, run: ls}]")
	p.play("start {}")
	for attempt := 1; attempt <= 20; attempt++ {
		p.play(fmt.Sprintf("crash a/command#%d", attempt))
		p.play("wait 5s")
	}
	assert.Equal(t, "interrupted", p.state.Summary().GetError().GetCode())
}

func TestALentAgentKeepsTheSystemPromptOfItsLender(t *testing.T) {
	lender := newPlayer(t, "name: top\nagents: {helper: {model: m, system: '${{ input.who }}'}}\nsteps: [{id: a, workflow: child, agents: {judge: helper}}]")
	lender.play(`start {"who":"Ann"}`)
	started := lender.children["a/tool#1"].Started

	p := newPlayer(t, "name: child\nroles: [judge]\nsteps: [{id: a, agent: judge, prompt: '${{ run.agents[0].name }}'}, {id: b, workflow: other, agents: {referee: judge}}]")
	borrowed, err := p.definition.Borrow(map[string]*workflow.Agent{"judge": lender.definition.Agent("helper")})
	require.NoError(t, err)
	p.definition, p.state, p.calls = borrowed, machine.New(borrowed, p.limits), map[string]machine.Call{}
	started.Input = &corev1.Json{Text: `{"who":"Bob"}`}
	p.commit(p.state.Start("acme", "run_2", started, p.now))
	p.play("wait 0s")
	p.out.Reset()
	p.play("show a/turn/0/model")
	assert.Equal(t, "  system: `Ann`\n  user: `judge`\n", p.out.String())

	p.play("say a/turn/0/model Done.")
	assert.Equal(t, "{role=`referee` workflow=`top` agent=`helper` system=`Ann`}", brief(p.children["b/tool#1"].Started.GetParent().GetLoans()[0].ProtoReflect()))
}

func TestAConversationFollowsItsAgentAndIsNotWaitedForInVain(t *testing.T) {
	start := func(parent *eventv1.Parent) *player {
		p := newPlayer(t, "name: child\nagents: {role: {model: m}}\nsteps: [{id: a, agent: role, prompt: Go., conversation: k}]")
		p.state = machine.New(p.definition, p.limits)
		p.commit(p.state.Start("acme", "run_1", &eventv1.RunStarted{Input: &corev1.Json{Text: "{}"}, Parent: parent}, p.now))
		events, _ := p.state.Advance(p.now)
		p.commit(events)
		return p
	}
	lent := []*eventv1.Loan{{Role: "role", Workflow: "top", Agent: "hr"}}
	slot := start(&eventv1.Parent{Loans: lent}).state.Pending().Chores[0].Conversation.Slot
	assert.Equal(t, []string{"top", "hr", "k"}, []string{slot.Workflow, slot.Agent, slot.Key})

	held := []*eventv1.Slot{{Workflow: "top", Agent: "hr", Key: "k"}}
	assert.Contains(t, start(&eventv1.Parent{Loans: lent, Conversations: held}).state.Summary().GetError().GetMessage(), "would never come")
	assert.Nil(t, start(&eventv1.Parent{Conversations: held}).state.Summary().GetError())
}
