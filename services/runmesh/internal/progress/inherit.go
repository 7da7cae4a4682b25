package progress

import (
	"slices"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// Origin words where a fork or a retry comes from. It is empty for any other run.
func Origin(source *corev1.Source) string {
	switch {
	case source == nil:
		return ""
	case source.GetRetry():
		return terminal.Line("a retry of " + source.GetRunId())
	default:
		return terminal.Line("a fork of " + source.GetRunId() + " at " + source.GetStep())
	}
}

// inherit writes a line for each step that a run keeps, and nothing of what went on in it.
func (p *plain) inherit(event *eventv1.Event) {
	p.narrator.follow(event)
	var count string
	if ending := p.fans[event.GetStep()]; ending != nil {
		count = ending.String()
	}
	p.fans.apply(event)
	if around, _ := p.fans.foldedAround(event.GetStep()); around != nil && !p.unfolded {
		return
	}
	switch event.GetPayload().(type) {
	case *eventv1.Event_StepCompleted:
		p.sayAny(event.GetStep(), "kept", count)
	case *eventv1.Event_StepFailed:
		p.sayAny(event.GetStep(), "had failed")
	case *eventv1.Event_StepSkipped:
		p.sayAny(event.GetStep(), "had been skipped")
	}
}

// keep leaves one line of a step or a turn that has ended in the source.
func (n *node) keep() {
	n.forget()
	n.kept, n.code, n.trouble = true, "", ""
	n.setbacks, n.notes, n.children, n.preludes = nil, nil, nil, nil
}

// takeOver keeps what has ended below a node that is under way at a fork, and times the rest from then.
func (n *node) takeOver(at time.Time, retry bool) {
	n.start, n.setbacks = at, nil
	n.children = slices.DeleteFunc(n.children, func(child *node) bool {
		isRemark, comesAgain := child.title == "", retry && n.kind == "map" && (child.state == failed || child.state == cancelled)
		return isRemark || comesAgain
	})
	for _, child := range slices.Concat(n.preludes, n.children) {
		if child.state == running {
			child.takeOver(at, retry)
		} else {
			child.keep()
		}
	}
}

func (t *tree) applyFork(event *eventv1.Event) {
	// A fork of a fork inherits such an event too.
	if forked := event.GetRunForked(); forked != nil && !event.GetInherited() {
		t.run.takeOver(event.GetTime().AsTime(), forked.GetSource().GetRetry())
	}
}
