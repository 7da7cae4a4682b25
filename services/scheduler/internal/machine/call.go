package machine

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
)

const (
	// mostTries is how often a call is made that keeps failing for a passing reason.
	mostTries  = 4
	firstDelay = 500 * time.Millisecond
	// mostInterruptions ends a call that itself takes its service or its sandbox down.
	mostInterruptions = 20
)

// call is a model call, a tool call or a command, through all its attempts.
type call struct {
	step *step
	// start is the event that started the latest attempt.
	start *eventv1.Event
	// retryTime is when the next attempt is due. It is zero while one is in flight.
	retryTime time.Time
	// failures counts the failed attempts, leaving out those that a crash cut off.
	failures int
}

// caller is a kind of step that makes calls.
type caller interface {
	// request returns what another service needs in order to make a call.
	request(s *State, c *call) Call
	// succeed emits what follows from a call's Completion or Exit.
	succeed(t *transition, c *call, result Result)
}

func (c *call) caller() caller { return c.step.kind.(caller) }
func (c *call) id() string     { return c.start.GetCall().GetId() }
func (c *call) inFlight() bool { return c.retryTime.IsZero() }

// event returns an event about the latest attempt, for the caller to give a payload.
func (c *call) event() *eventv1.Event {
	return &eventv1.Event{Step: c.step.path, Agent: c.start.GetAgent(), Call: c.start.GetCall()}
}

func firstAttempt(id string) *eventv1.Call {
	return &eventv1.Call{Id: id, Attempt: 1}
}

func (s *step) call(id string) *call {
	if i := slices.IndexFunc(s.calls, func(c *call) bool { return c.id() == id }); i >= 0 {
		return s.calls[i]
	}
	return nil
}

// inFlight returns the call of which this is the attempt in flight, if any.
func (s *step) inFlight(attempt *eventv1.Call) *call {
	if c := s.call(attempt.GetId()); c != nil && c.inFlight() && c.start.GetCall().GetAttempt() == attempt.GetAttempt() {
		return c
	}
	return nil
}

// failureOf returns the payload of model.failed, tool.failed or sandbox.command_failed.
func failureOf(e *eventv1.Event) *eventv1.CallFailed {
	for _, failure := range []*eventv1.CallFailed{e.GetModelFailed(), e.GetToolFailed(), e.GetSandboxCommandFailed()} {
		if failure != nil {
			return failure
		}
	}
	return nil
}

// lastFailureOf is failureOf for an event after which there is no further attempt.
func lastFailureOf(e *eventv1.Event) *eventv1.CallFailed {
	if failure := failureOf(e); failure.GetRetryTime() == nil {
		return failure
	}
	return nil
}

// foldCall keeps the step's open calls, and reports whether the event fits.
func (s *State) foldCall(st *step, e *eventv1.Event) bool {
	c := st.call(e.GetCall().GetId())
	starts := e.GetModelStarted() != nil || e.GetToolStarted() != nil || e.GetSandboxCommandStarted() != nil
	switch failure := failureOf(e); {
	case starts && c == nil:
		st.calls = append(st.calls, &call{step: st, start: e})
	case c == nil:
		return false
	case starts:
		c.start, c.retryTime = e, time.Time{}
	case failure.GetRetryTime() != nil:
		c.retryTime = failure.GetRetryTime().AsTime()
		if failure.GetError().GetCode() != string(fault.Interrupted) {
			c.failures++
		}
	default:
		st.calls = slices.DeleteFunc(st.calls, func(open *call) bool { return open == c })
	}
	return true
}

func (t *transition) record(c *call, result Result) {
	switch failure := result.Failure; {
	case result.Completion != nil || result.Exit != nil:
		c.caller().succeed(t, c, result)
	case failure == nil:
		t.interrupted(c)
	case failure.GetTransient() && c.failures+1 < mostTries:
		t.failCall(c, eventv1.Outcome_OUTCOME_FAILED, failure.GetError(), t.now.Add(t.retryDelay(c, failure)))
	default:
		t.failCall(c, eventv1.Outcome_OUTCOME_FAILED, failure.GetError(), time.Time{})
	}
}

// interrupted repeats a call that was cut off: at once the first time, and then after a pause.
func (t *transition) interrupted(c *call) {
	subsystem := fault.SandboxBroker
	if c.start.GetModelStarted() != nil {
		subsystem = fault.ModelGateway
	}
	count := int(c.start.GetCall().GetAttempt()) - c.failures
	if count >= mostInterruptions {
		err := fault.Engine(subsystem, fault.Interrupted, "the call was cut off %d times, so it may itself use up the memory or the disk", count)
		t.failCall(c, eventv1.Outcome_OUTCOME_FAILED, err, time.Time{})
		return
	}
	pause := min(time.Duration((count-1)*(count-1))*100*time.Millisecond, 5*time.Second)
	t.failCall(c, eventv1.Outcome_OUTCOME_FAILED, fault.Engine(subsystem, fault.Interrupted, "a crash cut the call off"), t.now.Add(pause))
}

// retryDelay doubles with each failure, unless the other side asked for longer. Its jitter comes
// from the run's id, so that runs which failed together do not all come back together.
func (t *transition) retryDelay(c *call, failure *effectv1.Failure) time.Duration {
	seed := fnv.New32a()
	_, _ = fmt.Fprint(seed, t.id, c.id(), c.failures)
	backoff := firstDelay << c.failures
	jitter := time.Duration(seed.Sum32()%uint32(backoff.Milliseconds()/4)) * time.Millisecond
	return max(backoff, failure.GetRetryAfter().AsDuration()) + jitter
}

// failCall ends an attempt. With a zero retryTime it is the call's last.
func (t *transition) failCall(c *call, outcome eventv1.Outcome, err *corev1.Error, retryTime time.Time) {
	failed := &eventv1.CallFailed{Outcome: outcome, Error: c.step.own(err), Duration: t.since(c.start.GetTime().AsTime())}
	if !retryTime.IsZero() {
		failed.RetryTime = timestamppb.New(retryTime)
	}
	e := c.event()
	switch start := c.start.GetPayload().(type) {
	case *eventv1.Event_ModelStarted:
		failed.Name, e.Payload = start.ModelStarted.GetModel(), &eventv1.Event_ModelFailed{ModelFailed: failed}
	case *eventv1.Event_ToolStarted:
		failed.Name, e.Payload = start.ToolStarted.GetName(), &eventv1.Event_ToolFailed{ToolFailed: failed}
	default:
		e.Payload = &eventv1.Event_SandboxCommandFailed{SandboxCommandFailed: failed}
	}
	t.emit(e)
}

// abandonCalls ends a step's calls with no result. Those in flight are then no longer pending.
func (t *transition) abandonCalls(s *step, err *corev1.Error) {
	for len(s.calls) > 0 {
		t.failCall(s.calls[0], eventv1.Outcome_OUTCOME_FAILED, err, time.Time{})
	}
}

func (t *transition) retryDueCalls(s *step) {
	for _, c := range s.calls {
		if !c.inFlight() && !t.now.Before(c.retryTime) {
			again := c.event()
			again.Call = &eventv1.Call{Id: c.id(), Attempt: c.start.GetCall().GetAttempt() + 1}
			again.Payload = c.start.GetPayload()
			t.emit(again)
		}
	}
}
