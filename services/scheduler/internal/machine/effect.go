package machine

import (
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Effects is all that a run waits for.
type Effects struct {
	// Calls are the attempts in flight.
	Calls []Call
	// Chores must have been done before the run is left alone.
	Chores []Chore
	// Timer is when Advance next has something to do by itself. It is zero when that is never.
	Timer time.Time
}

// Call is an attempt for a service or a worker to carry out. One of its requests is set, and lacks
// only the ticket.
type Call struct {
	Ticket *effectv1.Ticket
	// Lineage is on whose authority it is made.
	Lineage *corev1.Lineage
	Model   *gatewayv1.GenerateRequest
	Command *brokerv1.RunCommandRequest
	HTTP    *brokerv1.HttpCall
	Tool    *brokerv1.ToolCall
	Worker  *WorkerCall
	// Home is nil unless the call uses a sandbox.
	Home *Home
}

// Talks reports whether the call is a command that has a dialogue with its run. See Remark.
func (c Call) Talks() bool {
	return c.Command.GetCommand().GetDialogue() != nil
}

// WorkerCall is a call of a worker's tool.
type WorkerCall struct {
	Queue, Tool    string
	Arguments      *corev1.Json
	IdempotencyKey string
	// Worker is who took it, as Assign was told. It is empty while the call is queued.
	Worker string
	// Identity is set if the worker is to get the call's token.
	Identity bool
	// Traceparent is for the dispatcher to set.
	Traceparent string
	// Timeout counts from when a worker takes the call.
	Timeout time.Duration
	// Attachments are the files of /mnt/files. Sandbox is nil unless the tool may use the run's.
	Attachments []*corev1.File
	Sandbox     *brokerv1.Sandbox
}

// Result is how an attempt ended. With only its ticket set, the attempt was cut off by a crash.
type Result struct {
	Ticket     *effectv1.Ticket
	Completion *gatewayv1.Completion
	Exit       *brokerv1.Exit
	// Value is the compact result of any other tool or of a child run, and Attachments its files.
	Value       *corev1.Json
	Attachments []*corev1.File
	Failure     *effectv1.Failure
	// Record is the model-gateway's account of a model call, however that ended.
	Record *modelv1.CallRecord
	// Usage is what a child run consumed, however that ended.
	Usage *corev1.Usage
	// Refusals are the connections that a command was refused, however it ended.
	Refusals []*eventv1.SandboxRefused
	// Checkpoint has the files of the call's sandbox as it left them, if one was taken.
	Checkpoint *eventv1.SandboxCheckpoint
}

// CutOff reports whether the attempt's outcome is unknown.
func (r Result) CutOff() bool {
	return r.Failure == nil && r.Completion == nil && r.Exit == nil && r.Value == nil
}

// Pending returns the effects that the state waits for.
func (s *State) Pending() Effects {
	effects := Effects{Chores: s.runChores()}
	if !s.paused {
		effects.Timer = s.timer()
	}
	if at := s.parkTime(); !at.IsZero() && (effects.Timer.IsZero() || at.Before(effects.Timer)) {
		effects.Timer = at
	}
	for _, st := range s.openSteps() {
		for _, c := range st.calls {
			switch {
			case c.executing():
				effects.Calls = append(effects.Calls, s.request(c))
			case c.state == queued:
				effects.Chores = append(effects.Chores, Chore{ID: choreID("enqueue", c.start), Enqueue: new(s.request(c))})
			case c.state == inFlight && c.child() != "":
				effects.Chores = append(effects.Chores, Chore{ID: choreID("start", c.start), Child: s.childOf(c)})
			}
		}
	}
	return effects
}

// timer returns the earliest time at which something comes due, or zero.
func (s *State) timer() time.Time {
	if event.Final(s.final) {
		return time.Time{}
	}
	earliest := s.deadline()
	consider := func(at time.Time) {
		if !at.IsZero() && (earliest.IsZero() || at.Before(earliest)) {
			earliest = at
		}
	}
	for _, st := range s.open {
		consider(st.deadline())
		for _, w := range s.waitsOf(st) {
			consider(w.end)
		}
	}
	return earliest
}

func (s *State) request(c *call) Call {
	var request Call
	if c.tool != nil {
		request = s.toolRequest(c)
	} else {
		request = c.step.kind.(caller).request(s, c)
	}
	request.Ticket = ticketOf(c.start)
	if c.inSandbox() {
		request.Home = s.sandboxFor(c.step, c.start).home()
	}
	s.authorize(&request, c)
	return request
}

func ticketOf(start *eventv1.Event) *effectv1.Ticket {
	return &effectv1.Ticket{
		Tenant: start.GetTenant(), RunId: start.GetRunId(), Workflow: start.GetWorkflow(), Principal: start.GetPrincipal(), TraceId: start.GetTraceId(),
		Step: start.GetStep(), Agent: start.GetAgent(), Call: start.GetCall(), StartedSeq: start.GetSeq(),
	}
}
