package machine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// mostCalls bounds those of one turn that are made.
const mostCalls = 128

// unsure keeps a model from simply making a call again.
const unsure = "may have taken effect"

// toolCall is one call that a model asked for. It passes a gate, runs, and its result passes another.
type toolCall struct {
	id    string
	asked *modelv1.ToolCall
	// arguments and result are as hooks and people have left them.
	arguments, result string
	before, after     gate

	startTime, endTime time.Time
	outcome            eventv1.Outcome
	// failure is what went wrong with a call that has no result. unfit is set if that was its arguments,
	// and fatal if it ends the agent.
	failure      string
	unfit, fatal bool
	attachments  []*corev1.File
	// limit is how much of the result the model is shown, and savedPath where the whole is if that is more.
	limit     units.Size
	savedPath string

	// delegate is the sub-agent of a `delegate` call, and reply the decision on an `ask_user` call.
	delegate *agent
	reply    *eventv1.ApprovalResolved
}

func (a *agent) foldToolCall(s *State, c *toolCall, e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_ToolQueued, *eventv1.Event_ToolStarted:
		c.startTime = cmp.Or(c.startTime, s.time)
	case *eventv1.Event_ToolCompleted:
		completed := payload.ToolCompleted
		if c.delegate != nil {
			s.addFiles(completed.GetAttachments())
		}
		c.endTime, c.outcome, c.result = s.time, completed.GetOutcome(), completed.GetResult().GetText()
		c.attachments, c.limit, c.delegate = completed.GetAttachments(), units.Size(completed.GetModelLimit()), nil
	case *eventv1.Event_ToolFailed:
		if failure := lastFailureOf(e); failure != nil {
			c.endTime, c.outcome, c.failure = s.time, failure.GetOutcome(), failure.GetError().GetMessage()
			c.unfit = c.outcome == eventv1.Outcome_OUTCOME_FAILED && failure.GetError().GetCode() == string(fault.InvalidInput)
			if code := fault.Code(failure.GetError().GetCode()); (code == fault.Timeout || code == fault.Interrupted) && !strings.Contains(c.failure, unsure) {
				c.failure += "; it " + unsure
			}
			// A model can mend its own mistakes, but not the mesh, and must not answer without it.
			if err := failure.GetError(); err.GetKind() == fault.KindEngine && err.GetCode() != string(fault.Interrupted) {
				a.turn.failure, c.fatal = err, true
			}
		}
	case *eventv1.Event_ToolHooked:
		c.foldHooked(payload.ToolHooked)
	default:
		return false
	}
	return true
}

// advanceToolCall reports whether the model can be told how the call went.
func (a *agent) advanceToolCall(t *transition, c *toolCall, position int) bool {
	if c.startTime.IsZero() && !a.awaitsScreen(c, position) {
		a.startToolCall(t, c, position)
	}
	if c.endTime.IsZero() {
		if open := a.step.call(c.id); open != nil && open.local() {
			a.serve(t, c, open)
		}
	}
	return !c.endTime.IsZero() && (!c.ran() || a.pass(t, c, afterTool) && a.save(t, c))
}

// awaitsScreen keeps a turn's calls of `computer` in their order, since a click prepares the typing after it.
func (a *agent) awaitsScreen(c *toolCall, position int) bool {
	onScreen := func(c *toolCall) bool { return c.asked.GetName() == workflow.Computer && c.endTime.IsZero() }
	return onScreen(c) && slices.ContainsFunc(a.turn.toolCalls[:position], onScreen)
}

// startToolCall starts a call once it has passed its gate. One that cannot be made starts and fails
// at once, so that it has a record like any other.
func (a *agent) startToolCall(t *transition, c *toolCall, position int) {
	outcome, err := a.check(t.State, c, position)
	if err == nil && !a.pass(t, c, beforeTool) || !t.hasSlot() {
		return
	}
	if c.before.ruling == workflow.Deny {
		outcome, err = eventv1.Outcome_OUTCOME_DENIED, fault.Workflow(fault.ToolFailed, "%s", c.before.reason)
	}
	e, started := a.event(), &eventv1.ToolStarted{Name: c.asked.GetName(), Arguments: &corev1.Json{Text: c.arguments}}
	if e.Call = t.nextAttempt(c.id); err == nil {
		t.startTool(e, a.tool(t.State, c.asked.GetName()), started)
		return
	}
	e.Payload = &eventv1.Event_ToolStarted{ToolStarted: started}
	t.emit(e)
	t.failCall(a.step.call(c.id), &eventv1.CallFailed{Outcome: outcome, Error: err})
}

// check says why a call cannot be made as the model asked for it, if it cannot.
func (a *agent) check(s *State, c *toolCall, position int) (eventv1.Outcome, *corev1.Error) {
	switch name := c.asked.GetName(); {
	case position >= mostCalls:
		return eventv1.Outcome_OUTCOME_DENIED, fault.Workflow(fault.ToolFailed, "one turn may make %d calls", mostCalls)
	case a.turn.reason == forRepair:
		return eventv1.Outcome_OUTCOME_DENIED, fault.Workflow(fault.ToolFailed, "only the final answer is wanted now")
	case a.turn.reason == forReport && name != workflow.ReportStatus:
		return eventv1.Outcome_OUTCOME_DENIED, fault.Workflow(fault.ToolFailed, "this round is over, and only %s may be called", workflow.ReportStatus)
	case a.tool(s, name) == nil:
		return eventv1.Outcome_OUTCOME_NOT_FOUND, fault.Workflow(fault.ToolFailed, "unknown tool %.100q; %s", name, yamldoc.Hint(name, namesOf(a.tools(s))))
	case c.asked.GetMalformedArguments() != "":
		return eventv1.Outcome_OUTCOME_FAILED, fault.Workflow(fault.InvalidInput, "the arguments are not a whole JSON object: %.200s", c.asked.GetMalformedArguments())
	}
	if err := a.checkArguments(s, c.asked.GetName(), c.asked.GetArguments().GetText()); err != nil {
		return eventv1.Outcome_OUTCOME_FAILED, fault.Workflow(fault.InvalidInput, "%v", err)
	}
	if err := a.checkScope(a.tool(s, c.asked.GetName()), c.arguments); err != nil {
		return eventv1.Outcome_OUTCOME_DENIED, err
	}
	return eventv1.Outcome_OUTCOME_UNSPECIFIED, nil
}

// serve carries on with a call of a tool that the machine itself is.
func (a *agent) serve(t *transition, c *toolCall, open *call) {
	switch open.tool.Name {
	case workflow.DelegateTask:
		a.delegateTask(t, c, open)
	case workflow.AskUser:
		a.askUser(t, c, open)
	case workflow.SendMessage:
		a.sendMessage(t, open)
	case workflow.ReadMessages:
		a.readMessages(t, open)
	default:
		t.answerCall(open, `"Noted."`)
	}
}

// ran reports whether the call got past its first gate.
func (c *toolCall) ran() bool {
	return !c.unfit && c.before.ruling != workflow.Deny && c.outcome != eventv1.Outcome_OUTCOME_NOT_FOUND && c.outcome != eventv1.Outcome_OUTCOME_DENIED
}

func (c *toolCall) succeeded() bool {
	return c.outcome == eventv1.Outcome_OUTCOME_SUCCEEDED && c.after.ruling != workflow.Deny
}
