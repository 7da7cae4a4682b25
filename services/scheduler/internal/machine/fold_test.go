package machine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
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
