package machine

import (
	"cmp"
	"slices"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// call is a model call, a tool call or a command, through all its attempts.
type call struct {
	step *step
	// tool is nil unless it is a call of a tool that exists.
	tool *workflow.Tool
	// start is the event that started, or queued, the latest attempt.
	start *eventv1.Event
	state callState
	// write is set while an attempt that may change files is in flight.
	write write
	// retryTime is when a pausing call's next attempt is due.
	retryTime time.Time
	// deferred is set when that pause is for a provider's limit or a broker that is away, and follows no failure.
	deferred bool
	// failures counts the attempts that failed, and interruptions those that a crash cut off.
	failures, interruptions int32
	// retries is the run that the latest attempt's child run retries, if any.
	retries string
}

type callState int

const (
	// queued waits for a worker.
	queued callState = iota
	inFlight
	pausing
	// asking waits for a person to say whether to make another attempt.
	asking
)

// caller is a kind of step that makes calls other than those of tools.
type caller interface {
	// request returns what another service needs in order to make a call.
	request(s *State, c *call) Call
	// succeed emits what follows from a call's result.
	succeed(t *transition, c *call, result Result)
}

func (c *call) id() string    { return c.start.GetCall().GetId() }
func (c *call) child() string { return c.start.GetToolStarted().GetChildRunId() }

// executing reports whether a service or a worker is busy with the call.
func (c *call) executing() bool { return c.state == inFlight && c.child() == "" && !c.local() }

// local reports whether the machine itself is the call's tool, or only hears of it from a runtime.
func (c *call) local() bool {
	return c.start.GetRemark() > 0 || c.tool != nil && c.tool.Builtin && !usesSandbox(c.tool) && c.tool.Name != workflow.SaveResult
}

// input is what the call's tool is given. That of `prepare` has the whole conversation, so a journal
// that kept it would grow with the square of the turns.
func (c *call) input() *corev1.Json {
	if event.Tool(c.start).GetPurpose() == forPrepare {
		a := c.step.kind.(*agentStep).agentOf(c)
		return &corev1.Json{Text: turnView{a, a.previous, a.turn.index}.json()}
	}
	return event.Tool(c.start).GetArguments()
}

func (c *call) arguments() fields {
	return decoded[fields](c.input().GetText())
}

// executor is the service that makes the call. Workers and child runs are the scheduler's.
func (c *call) executor() fault.Subsystem {
	switch {
	case c.start.GetModelStarted() != nil:
		return fault.ModelGateway
	case c.tool != nil && c.tool.Queue+c.tool.Workflow != "":
		return fault.Scheduler
	default:
		return fault.SandboxBroker
	}
}

// event returns an event about the latest attempt, for the caller to give a payload.
func (c *call) event() *eventv1.Event {
	return &eventv1.Event{Step: c.step.path, Agent: c.start.GetAgent(), Call: c.start.GetCall()}
}

// nextAttempt numbers the attempt with which a step begins a call, going on from where an earlier
// attempt of the step left off, so that no service takes it for one that it has made.
func (s *State) nextAttempt(id string) *eventv1.Call {
	return &eventv1.Call{Id: id, Attempt: s.attempts[id] + 1}
}

func (s *step) call(id string) *call {
	if i := slices.IndexFunc(s.calls, func(c *call) bool { return c.id() == id }); i >= 0 {
		return s.calls[i]
	}
	return nil
}

// callOf returns the call whose latest attempt a ticket names, if it is in that state.
func (s *State) callOf(ticket *effectv1.Ticket, state callState) *call {
	if st := s.open[ticket.GetStep()]; st != nil {
		if c := st.call(ticket.GetCall().GetId()); c != nil && c.state == state && c.start.GetCall().GetAttempt() == ticket.GetCall().GetAttempt() {
			return c
		}
	}
	return nil
}

// lastFailureOf is event.Failure for an event after which there is no further attempt.
func lastFailureOf(e *eventv1.Event) *eventv1.CallFailed {
	if failure := event.Failure(e); failure.GetRetryTime() == nil && !failure.GetAsking() {
		return failure
	}
	return nil
}

// foldCall keeps the step's open calls, and reports whether the event fits.
func (s *State) foldCall(st *step, e *eventv1.Event) bool {
	c := st.call(e.GetCall().GetId())
	if e.GetModelStarted() != nil || e.GetSandboxCommandStarted() != nil || event.Tool(e) != nil {
		if c == nil {
			c = &call{step: st}
			st.calls = append(st.calls, c)
		}
		s.foldAttempt(c, e)
		return true
	}
	if c == nil {
		return false
	}
	s.foldSandboxEnd(c, e)
	switch failure := event.Failure(e); {
	case failure.GetAsking():
		c.state = asking
		c.interruptions++
	case failure.GetRetryTime() == nil:
		s.foldCallEnd(c, e)
	default:
		c.state, c.retryTime, c.deferred = pausing, failure.GetRetryTime().AsTime(), failure.GetDeferred()
		if failure.GetError().GetCode() == string(fault.Interrupted) {
			c.interruptions++
		} else if !c.deferred {
			c.failures++
		}
	}
	return true
}

func (s *State) foldAttempt(c *call, e *eventv1.Event) {
	if c.start, c.state = e, inFlight; e.GetToolQueued() != nil {
		c.state = queued
	}
	c.retries = s.retries[c.id()]
	delete(s.retries, c.id())
	if c.step.repeatable {
		s.attempts[c.id()] = e.GetCall().GetAttempt()
	}
	if user, ok := c.step.kind.(toolUser); ok && event.Tool(e) != nil && e.GetRemark() == 0 {
		c.tool = user.toolOf(s, e)
	}
	s.foldSandboxStart(c)
}

func (s *State) foldCallEnd(c *call, e *eventv1.Event) {
	c.step.calls = remove(c.step.calls, c)
	if (c.state == inFlight || c.state == queued) && !c.local() && event.Failure(e).GetOutcome() == eventv1.Outcome_OUTCOME_CANCELLED {
		s.abandon(c)
	}
}

// failCall ends an attempt. Unless the failure has a retry time or is asking, it is the call's last.
func (t *transition) failCall(c *call, failure *eventv1.CallFailed) {
	failure.Outcome = cmp.Or(failure.GetOutcome(), eventv1.Outcome_OUTCOME_FAILED)
	failure.Error, failure.Duration = c.step.own(failure.GetError()), t.since(c.start.GetTime().AsTime())
	e := c.event()
	switch {
	case c.start.GetModelStarted() != nil:
		failure.Name, e.Payload = c.start.GetModelStarted().GetModel(), &eventv1.Event_ModelFailed{ModelFailed: failure}
	case event.Tool(c.start) != nil:
		failure.Name, e.Payload = event.Tool(c.start).GetName(), &eventv1.Event_ToolFailed{ToolFailed: failure}
	default:
		e.Payload = &eventv1.Event_SandboxCommandFailed{SandboxCommandFailed: failure}
	}
	t.emit(e)
}
