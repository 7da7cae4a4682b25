package machine

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Effects is all that a run waits for.
type Effects struct {
	// Calls are the attempts in flight.
	Calls []Call
	// Timer is when Advance next has something to do by itself. It is zero when that is never.
	Timer time.Time
	// CloseSandbox is set once the run has ended, if it may have had a sandbox.
	CloseSandbox *brokerv1.CloseSandboxRequest
}

// Call is an attempt for another service to carry out. One of its requests is set, and lacks
// only the ticket.
type Call struct {
	Ticket  *effectv1.Ticket
	Model   *gatewayv1.GenerateRequest
	Command *brokerv1.RunCommandRequest
}

// Result is how an attempt ended. With only its ticket set, the attempt was cut off by a crash.
type Result struct {
	Ticket     *effectv1.Ticket
	Completion *gatewayv1.Completion
	Exit       *brokerv1.Exit
	Failure    *effectv1.Failure
}

// Pending returns the effects that the state waits for.
func (s *State) Pending() Effects {
	var effects Effects
	wakeAt := func(at time.Time) {
		if !at.IsZero() && (effects.Timer.IsZero() || at.Before(effects.Timer)) {
			effects.Timer = at
		}
	}
	for _, st := range s.open {
		wakeAt(st.deadline)
	}
	for c := range s.calls() {
		wakeAt(c.retryTime)
		if c.inFlight() {
			request := c.caller().request(s, c)
			request.Ticket = &effectv1.Ticket{
				Tenant: s.tenant, RunId: s.id, Workflow: s.definition.Name,
				Step: c.step.path, Agent: c.start.GetAgent(), Call: c.start.GetCall(), StartedSeq: c.start.GetSeq(),
			}
			effects.Calls = append(effects.Calls, request)
		}
	}
	if event.Final(s.final) && s.sandbox != sandboxUntouched {
		effects.CloseSandbox = &brokerv1.CloseSandboxRequest{Tenant: s.tenant, RunId: s.id}
	}
	return effects
}

// calls yields the open calls of every step, in a fixed order.
func (s *State) calls() iter.Seq[*call] {
	return func(yield func(*call) bool) {
		for _, st := range slices.SortedFunc(maps.Values(s.open), func(a, b *step) int { return cmp.Compare(a.path, b.path) }) {
			for _, c := range st.calls {
				if !yield(c) {
					return
				}
			}
		}
	}
}
