package progress

import (
	"cmp"
	"slices"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func (t *tree) applyRun(event *eventv1.Event) {
	switch at := event.GetTime().AsTime(); event.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		t.run.start = at
	case *eventv1.Event_RunCompleted:
		t.run.finish(succeeded, at)
	case *eventv1.Event_RunFailed:
		t.run.finish(failed, at)
	case *eventv1.Event_RunCancelled:
		t.run.finish(cancelled, at)
	case *eventv1.Event_RunPaused, *eventv1.Event_RunEnding:
		t.standing = standing(event)
	case *eventv1.Event_SlotRequested:
		t.standing = cmp.Or(standing(event), t.standing)
	case *eventv1.Event_RunResumed:
		t.standing = ""
	case *eventv1.Event_SlotGranted, *eventv1.Event_SlotReleased:
		if strings.HasPrefix(t.standing, waitingForSlot) {
			t.standing = ""
		}
	}
}

func (t *tree) applyStep(event *eventv1.Event) {
	step := find(t.steps, event.GetStep())
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_StepStarted:
		if t.steps[event.GetStep()] == nil {
			step = t.addStep(event)
		}
		// A step that a review sends back starts afresh.
		step.forget()
		step.children, step.ended = nil, 0
		step.kind, step.fan = payload.StepStarted.GetKind(), t.fans[event.GetStep()]
		step.detail, step.wait = stepDetail(payload.StepStarted)
	case *eventv1.Event_StepRetrying:
		step.forget()
		step.children, step.fan, step.trouble, step.wait = nil, nil, "", "waiting to try again"
		step.setbacks = lastFew(step.setbacks, retrying(event))
	case *eventv1.Event_StepSkipped:
		t.addStep(event).detail = "skipped"
		t.endStep(event, skipped)
	case *eventv1.Event_StepCompleted:
		if step.kind == "run" {
			result, _ := asCommandResult(payload.StepCompleted.GetOutput())
			step.output.settle(result)
		}
		t.endStep(event, succeeded)
	case *eventv1.Event_StepFailed:
		step.blame(stepTrouble(event))
		t.endStep(event, failed)
	case *eventv1.Event_StepCancelled:
		step.detail = terminal.Facts(step.detail, "cancelled")
		t.endStep(event, cancelled)
	case *eventv1.Event_SlotRequested, *eventv1.Event_SlotGranted:
		step.wait = conversationWait(event)
	case *eventv1.Event_Custom:
		step.detail += " " + terminal.Line(payload.Custom.GetName())
	case *eventv1.Event_LogWritten:
		t.log(event.GetStep(), payload.LogWritten)
	}
}

// addStep puts a step below its owner. A handler is no step, so "finally.tidy" is at the top.
func (t *tree) addStep(event *eventv1.Event) *node {
	path := event.GetStep()
	parent, title := &t.run, path
	if owner, _ := ownerOf(path); t.steps[owner] != nil {
		parent, title = t.steps[owner], strings.TrimPrefix(path[len(owner):], ".")
	}
	step := parent.add(title, "", event)
	step.isStep, t.steps[path] = true, step
	return step
}

func (t *tree) endStep(event *eventv1.Event, how state) {
	step := find(t.steps, event.GetStep())
	step.finish(how, event.GetTime().AsTime())
	if step.prune(); event.GetInherited() {
		step.keep()
	}
	delete(t.steps, event.GetStep())
	// Pruning only once half may go keeps an item's cost apart from the map's width.
	if owner, _ := ownerOf(event.GetStep()); t.fans[owner].folded() {
		parent := find(t.steps, owner)
		if parent.ended++; 2*parent.ended > len(parent.children) {
			parent.prune()
		}
	}
}

// prune leaves in a folded map or loop the steps that are running, and the first few that failed.
func (n *node) prune() {
	if !n.fan.folded() {
		return
	}
	failures := 0
	n.ended, n.children = 0, slices.DeleteFunc(n.children, func(child *node) bool {
		if child.state == failed {
			failures++
			return failures > fewItems
		}
		return child.state != running
	})
}

// log writes on a step or, where that will be folded away, on the map or loop around it.
func (t *tree) log(path string, written *eventv1.LogWritten) {
	entry := note{text: written.GetText(), level: written.GetLevel()}
	if around, owner := t.fans.foldedAround(path); around != nil {
		entry.text, path = path[len(owner):]+": "+entry.text, owner
	}
	step := find(t.steps, path)
	step.notes = lastFew(step.notes, entry)
}

func lastFew[T any](list []T, next T) []T {
	return append(list[max(len(list)-fewItems+1, 0):], next)
}
