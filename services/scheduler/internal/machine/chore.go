package machine

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// Chore is an effect that is safe to repeat, and that leaves no event of its own. So it stays
// pending, and each new driver of the run does it again. One of its pointers is set.
type Chore struct {
	// ID tells it from the run's other chores.
	ID string
	// After names a chore that must not be under way when this one begins.
	After string
	// Enqueue offers a call to the workers of its queue. Assign starts it when one is free.
	Enqueue *Call
	// Abort stops an attempt that the run no longer needs.
	Abort *Call
	// Child starts a child run, and perhaps cancels it.
	Child *Child
	// Report gives an ended child's result to its parent.
	Report *Result
	// Slot asks for a slot, or gives one back.
	Slot *Slot
	// Conversation takes a turn in a conversation, reads it, or leaves it.
	Conversation *Conversation
	// Park ends the processes of a waiting run's sandboxes.
	Park *brokerv1.ParkSandboxRequest
	// Snapshot keeps the files of a run that has succeeded. Snapshotted takes the reply.
	Snapshot *brokerv1.TakeSnapshotRequest
	// Home comes with Snapshot.
	Home *Home
	// CloseSandbox deletes a sandbox that the run is done with.
	CloseSandbox *brokerv1.CloseSandboxRequest
}

// Child is a child run. If it cannot start, that is the result of the call with its ticket.
type Child struct {
	Ticket  *effectv1.Ticket
	ID, Ref string
	// Started lacks the version and the digest, which its pins give for Ref.
	Started *eventv1.RunStarted
	// Unpinned is set when a program asked for it, so that the pins may not have Ref.
	Unpinned bool
	// Cancel, when set, has it cancelled. One that is not there is stored as cancelled from the
	// start, so that no late start can come after.
	Cancel *eventv1.Cancellation
}

// Slot is a run's wish for a slot of a concurrency key, which its workflow's name qualifies.
type Slot struct {
	Tenant, Workflow, Key, Run string
	// Agent is set when the key is that of a conversation with it.
	Agent string
	Limit int
	// Ticket tells this wish from the run's others, which have lower ones. Grant takes it.
	Ticket int64
	// Want is false once the run is done with the slot, or with waiting for it.
	Want bool
}

func choreID(verb string, e *eventv1.Event) string {
	return verb + " " + strconv.FormatInt(e.GetSeq(), 10)
}

// leftover is the chore that ends something which the run has moved past.
type leftover struct {
	chore Chore
	time  time.Time
}

// leaveBehind is part of the fold. It keeps a long run's list short by forgetting the chores that a
// live scheduler has had a minute to do.
func (s *State) leaveBehind(chore Chore) {
	const kept = 256
	for len(s.leftovers) > kept && s.leftovers[kept].time.After(s.leftovers[0].time) && s.time.Sub(s.leftovers[kept].time) > time.Minute {
		s.leftovers = s.leftovers[1:]
	}
	s.leftovers = append(s.leftovers, leftover{chore, s.time})
}

// abandon stops an attempt that was queued or in flight when its step ended.
func (s *State) abandon(c *call) {
	chore := Chore{ID: choreID("stop", c.start), After: choreID("enqueue", c.start)}
	if c.child() == "" {
		chore.Abort = new(s.request(c))
	} else {
		chore.Child = s.childOf(c)
		chore.Child.Cancel = &eventv1.Cancellation{Reason: "its parent no longer needs it"}
	}
	s.leaveBehind(chore)
}

func (s *State) childOf(c *call) *Child {
	above := s.started.GetParent()
	return &Child{Ticket: ticketOf(c.start), ID: c.child(), Ref: c.tool.Workflow, Unpinned: c.step.list.growing, Started: &eventv1.RunStarted{
		Input: c.input(), Attachments: s.started.GetAttachments(),
		Model: s.started.GetModel(), Principal: s.started.GetPrincipal(), Pins: s.started.GetPins(), Redaction: s.redactionBelow(c), Source: sourceOf(c),
		Parent: &eventv1.Parent{
			RunId: s.id, Step: c.step.path, Call: c.start.GetCall(), RootRunId: s.rootID(), Depth: above.GetDepth() + 1, Grants: s.grants(c.actor()),
			Budgets: s.budgetsOver(c), Loans: event.Tool(c.start).GetLoans(), Conversations: s.heldAbove(c),
		},
	}}
}

// redactionBelow returns the rules that a call's child run inherits. A step's output is its child's.
func (s *State) redactionBelow(c *call) *corev1.Redaction {
	if c.start.GetAgent() != "" {
		return s.redaction
	}
	return redact.Union(s.redaction, &corev1.Redaction{Paths: redact.Move(s.redaction.GetPaths(), redact.Steps+"."+c.step.definition.ID, redact.Output)})
}

// runChores returns the chores that belong to no open call.
func (s *State) runChores() []Chore {
	chores := s.conversationChores()
	for _, left := range s.leftovers {
		chore := left.chore
		if chore.Child != nil && s.ending != nil && s.ending.cancellation.GetForce() {
			forced := *chore.Child
			forced.Cancel = &eventv1.Cancellation{Reason: forced.Cancel.GetReason(), Force: true}
			chore.ID, chore.Child = chore.ID+" by force", &forced
		}
		chores = append(chores, chore)
	}
	ended := event.Final(s.final)
	if want := s.slot.state == slotRequested && !ended; want || s.slot.state == slotReleased || s.slot.state != slotNone && ended {
		chores = append(chores, Chore{ID: fmt.Sprint("slot ", s.slot.ticket, want), Slot: &Slot{
			Tenant: s.tenant, Workflow: s.definition.Name, Key: s.slot.key, Run: s.id,
			Limit: s.definition.Concurrency.Limit, Ticket: s.slot.ticket, Want: want,
		}})
	}
	chores = append(chores, s.sandboxChores()...)
	if ended && s.started.GetParent().GetRunId() != "" {
		chores = append(chores, Chore{ID: "report", Report: s.report()})
	}
	return chores
}

func (s *State) report() *Result {
	parent := s.started.GetParent()
	result := &Result{
		Ticket: &effectv1.Ticket{Tenant: s.tenant, RunId: parent.GetRunId(), Step: parent.GetStep(), Call: parent.GetCall()},
		Usage:  s.usage.ifAny(),
	}
	if s.final == runv1.RunStatus_RUN_STATUS_COMPLETED {
		result.Value = &corev1.Json{Text: s.output}
		return result
	}
	// The child's own path would mean nothing in the parent.
	err := fault.Workflow(fault.Cancelled, "the child run %s was cancelled", s.id)
	if s.final == runv1.RunStatus_RUN_STATUS_FAILED {
		err = proto.CloneOf(s.err)
		err.Step = ""
	}
	result.Failure = &effectv1.Failure{Error: err, ToolError: true}
	return result
}
