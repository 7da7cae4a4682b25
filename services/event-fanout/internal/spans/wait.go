package spans

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// waitingSteps has what the kinds of step that only wait are waiting for.
var waitingSteps = map[string]string{"sleep": "timer", "wait": "event"}

// A step and a call each wait for one thing at a time, until their next start or end.
func stepWait(e *eventv1.Event) key { return key{"step's wait", e.GetStep()} }
func callWait(e *eventv1.Event) key { return key{"call's wait", e.GetCall().GetId()} }

func slotWait(slot *eventv1.Slot) key {
	return key{"slot", slot.GetWorkflow() + "\x00" + slot.GetAgent() + "\x00" + slot.GetKey()}
}

// wait begins a span in which nothing is done, unless the same wait is under way.
func (r *Run) wait(k key, e *eventv1.Event, parent *Span, kind string, attributes ...attribute.KeyValue) {
	if r.open[k] == nil {
		r.begin(k, e, parent, ownID(e, "wait"), "wait "+kind).set(append(attributes, attribute.String("runmesh.wait.kind", kind))...)
	}
}

// foldWait comes before the other folds, which begin the waits of steps and calls.
func (r *Run) foldWait(e *eventv1.Event) {
	switch e.GetPayload().(type) {
	case *eventv1.Event_StepStarted, *eventv1.Event_StepRetrying, *eventv1.Event_StepCompleted, *eventv1.Event_StepFailed, *eventv1.Event_StepCancelled:
		r.end(stepWait(e), e)
	case *eventv1.Event_ModelStarted, *eventv1.Event_ToolQueued, *eventv1.Event_ToolStarted, *eventv1.Event_SandboxCommandStarted,
		*eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_SandboxCommandFailed:
		r.end(callWait(e), e)
	case *eventv1.Event_ApprovalRequested:
		asked := e.GetApprovalRequested()
		r.wait(key{"approval", asked.GetId()}, e, r.around(e), "approval", attribute.String("runmesh.approval.id", asked.GetId()),
			attribute.String("runmesh.approval.kind", asked.GetKind()), attribute.String("runmesh.approval.tool", cut(asked.GetTool(), longestName)))
	case *eventv1.Event_ApprovalResolved:
		resolved := e.GetApprovalResolved()
		if s := r.end(key{"approval", resolved.GetId()}, e); s != nil {
			r.conclude(s, event.Word(resolved.GetDecision()), nil)
			s.set(attribute.String("runmesh.approval.approver", resolved.GetApprover()))
		}
	case *eventv1.Event_SlotRequested:
		r.wait(slotWait(e.GetSlotRequested()), e, r.around(e), "slot")
	case *eventv1.Event_SlotGranted, *eventv1.Event_SlotReleased:
		r.end(slotWait(cmp.Or(e.GetSlotGranted(), e.GetSlotReleased())), e)
	case *eventv1.Event_RunPaused:
		r.wait(key{kind: "pause"}, e, r.open[runKey], "pause")
	case *eventv1.Event_RunResumed:
		r.end(key{kind: "pause"}, e)
	}
}
