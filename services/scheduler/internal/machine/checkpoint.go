package machine

import (
	"cmp"
	"strconv"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// write is an attempt that may change a sandbox's files.
type write struct {
	sandbox *sandbox
	// number is its place among the sandbox's writes, and joined is set if another was under way.
	number int
	joined bool
}

// overlapped reports whether any other write was under way at some time during this one.
func (w write) overlapped() bool {
	return w.joined || w.sandbox != nil && w.sandbox.writes != w.number
}

// restorable reports whether the sandbox can be made again as its last call with a result left it.
func (b *sandbox) restorable() bool {
	return !b.changed || b.checkpoint.GetId() != ""
}

func (c *call) isCommand() bool {
	return c.start.GetSandboxCommandStarted() != nil || c.tool != nil && c.tool.Script != "" || c.isBuiltin(workflow.RunCode)
}

func (c *call) isBuiltin(name string) bool {
	return c.tool != nil && c.tool.Builtin && c.tool.Name == name
}

func (c *call) inSandbox() bool {
	return c.isCommand() || usesSandbox(c.tool) || c.tool != nil && c.tool.UsesSandbox
}

// foldSandboxStart notes what an attempt that has just started asks of the broker.
func (s *State) foldSandboxStart(c *call) {
	if c.tool != nil && c.tool.Server != nil {
		s.sandbox.asked = true // For its session.
	}
	if !c.inSandbox() || c.state != inFlight {
		return
	}
	b := s.sandboxFor(c.step, c.start)
	b.asked, b.attempts, s.parking, s.unplaced = true, b.attempts+1, parking{awake: true}, c
	// A program lasts as long as all its steps, so only the ends of its tasks count as writes.
	if !c.isBuiltin(workflow.ReadFile) && c.program() == nil {
		b.writing, b.writes = b.writing+1, b.writes+1
		c.write = write{sandbox: b, number: b.writes, joined: b.writing > 1}
	}
}

// foldSandboxEnd takes the event that ends an attempt.
func (s *State) foldSandboxEnd(c *call, e *eventv1.Event) {
	failure := event.Failure(e)
	// An MCP server that reports an error has run all the same.
	if (c.isCommand() || usesSandbox(c.tool)) && (failure == nil || c.tool != nil && c.tool.Server != nil && failure.GetOutcome() == eventv1.Outcome_OUTCOME_TOOL_ERROR) {
		s.sandboxFor(c.step, c.start).used = true
	}
	if b := c.write.sandbox; c.program() != nil && failure == nil {
		s.sandboxOf(c.step).changed = true
	} else if b != nil {
		b.changed = b.changed || !failure.GetDeferred() && failure.GetOutcome() != eventv1.Outcome_OUTCOME_CANCELLED && failure.GetError().GetCode() != string(fault.Interrupted)
		b.writing, c.write = b.writing-1, write{}
	}
}

func (s *State) foldRollback(b *sandbox) {
	s.retire(b)
	b.name = strconv.FormatInt(s.seq, 10)
}

// recordCheckpoint passes over one that is older than the sandbox's, since results can come in any order.
func (t *transition) recordCheckpoint(c *call, taken *eventv1.SandboxCheckpoint) {
	if taken == nil || c.write.sandbox == nil && c.program() == nil {
		return
	}
	last := t.sandboxFor(c.step, c.start).checkpoint
	if last != nil && (!taken.GetTakeTime().AsTime().After(last.GetTakeTime().AsTime()) ||
		taken.GetId() == last.GetId() && !c.write.overlapped()) {
		return
	}
	e := c.event()
	e.Payload = &eventv1.Event_SandboxCheckpointed{SandboxCheckpointed: taken}
	t.emit(e)
}

// rollBack undoes what a command or an edit did before it was cut off. Where it cannot, it says why.
func (t *transition) rollBack(c *call) (obstacle string) {
	b := t.sandboxFor(c.step, c.start)
	switch {
	case !c.isCommand() && !c.isBuiltin(workflow.EditFile):
		return ""
	// These go on where they were, so what they left is theirs to find.
	case c.talks() && (c.program() == nil || b.writing > 0 || !b.restorable()):
		return ""
	case c.write.overlapped():
		return "another call used the sandbox meanwhile"
	case !b.restorable():
		return "the sandbox has no checkpoint"
	}
	e := c.event()
	e.Payload = &eventv1.Event_SandboxRolledBack{SandboxRolledBack: cmp.Or(b.checkpoint, &eventv1.SandboxCheckpoint{})}
	t.emit(e)
	return ""
}

var errBaseless = fault.Workflow(fault.Failed,
	"`sandbox: own` copies the sandbox's last checkpoint, and there is none; use a provider that takes checkpoints, or see sandbox.checkpointed for an error")
