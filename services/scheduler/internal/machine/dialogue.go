package machine

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// Remark is a line that a program or a runtime has said to its run. Hear takes it, and Reply then answers it.
type Remark struct {
	Ticket *effectv1.Ticket
	*brokerv1.ConverseResponse

	// about is the id of the step or of the tool call that the reply waits for, and ask what the program
	// knows the reply by. refusal is the reply to a remark that could not be taken.
	about   string
	ask     json.RawMessage
	refusal *corev1.Error
	// watched is set when the reply waits for the end of that attempt.
	watched *taskAttempt
}

// talks reports whether the call is a command that has a dialogue.
func (c *call) talks() bool {
	return c.start.GetSandboxCommandStarted() != nil && (c.program() != nil || c.start.GetAgent() != "")
}

// busy is executing, but for a command that only waits for a reply.
func (c *call) busy() bool {
	switch {
	case !c.executing() || !c.talks():
		return c.executing()
	case c.program() != nil:
		return len(c.program().tasks()) > 0
	default:
		return !slices.ContainsFunc(c.step.approvals, func(asked *eventv1.Event) bool { return asked.GetAgent() == c.start.GetAgent() })
	}
}

// Hear returns the events of a remark. It gives none for one that it has had, since a new scheduler is
// sent all that had no reply.
func (s *State) Hear(remark *Remark, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	c := s.callOf(remark.Ticket, inFlight)
	if t.remark = new(remark.GetNumber()); c == nil || remark.GetLine() == "" || t.strayed(c) {
		return nil
	}
	if program := c.program(); program != nil {
		program.hear(t, c, remark)
	} else {
		c.step.agentStep().agentOf(c).hear(t, c, remark)
	}
	return t.events
}

// Reply returns that of a remark which has been heard, once it is known. Many have an empty one.
func (s *State) Reply(remark *Remark) (line string, known bool) {
	switch c := s.callOf(remark.Ticket, inFlight); {
	case c == nil:
		return "", false
	case remark.about == "" && remark.refusal == nil:
		return "", true
	case c.program() != nil:
		return c.program().reply(s, remark)
	default:
		return c.step.agentStep().agentOf(c).permission(remark)
	}
}

// endDialogue emits the end of a command that talks, and reports whether it said how it ended.
func (t *transition) endDialogue(c *call, result Result, silence string) bool {
	exit := result.Exit
	if exit.GetResult() == nil {
		err := t.exitError(exit)
		if exit.GetCode() == 0 {
			err = fault.Workflow(fault.Failed, "%s", silence)
		}
		t.failCall(c, &eventv1.CallFailed{Error: err, Usage: result.consumed()})
		return false
	}
	completed := c.event()
	completed.Payload = &eventv1.Event_SandboxCommandCompleted{SandboxCommandCompleted: &eventv1.CommandCompleted{
		ExitCode: exit.GetCode(), Attachments: exit.GetAttachments(), Duration: t.since(c.start.GetTime().AsTime()), Usage: result.consumed(), Result: exit.GetResult(),
	}}
	t.emit(completed)
	return true
}

// RemarkIn is the inverse of Hear. It returns a line that would cause an event, if the event needs one, and
// who would say it: the path of a `code` step, or an agent's id.
func RemarkIn(e *eventv1.Event) (speaker, line string) {
	switch {
	case e.GetRemark() == 0:
		return "", ""
	case e.GetAgent() != "":
		return e.GetAgent(), runtimeLineIn(e)
	case e.GetSandboxCommandFailed() != nil:
		return e.GetStep(), jsontext.Of(programLine{Idle: []string{}})
	default:
		dot := max(strings.LastIndexByte(e.GetStep(), '.'), 0)
		return e.GetStep()[:dot], programLineIn(e, e.GetStep()[dot+1:])
	}
}
