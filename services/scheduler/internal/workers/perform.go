package workers

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// Perform returns how an attempt ended. Given the time at which the attempt was known to be wanted,
// it first sends the call, and with a zero time it only attaches.
func (h *Hub) Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	to := assignmentOf(call)
	if !wanted.IsZero() {
		// After a freeze, another scheduler may have given the attempt up.
		if time.Since(wanted) > h.heartbeatInterval() {
			return machine.Result{Ticket: call.Ticket}, dispatch.ErrStale
		}
		s, _ := h.find(to.Worker)
		if s == nil {
			return withTicket(undelivered(), call), nil
		}
		if err := access.Alive(call.Lineage, time.Now()); err != nil {
			s.unreserve(to.Attempt)
			return machine.Result{Ticket: call.Ticket, Failure: dispatch.Denial(err)}, nil
		}
		s.handOver(messageOf(to.Attempt, call))
	}
	result, err := h.await(ctx, call, to)
	return withTicket(result, call), err
}

func withTicket(result machine.Result, call machine.Call) machine.Result {
	result.Ticket = call.Ticket
	return result
}

func messageOf(id string, call machine.Call) *workerv1.Call {
	ticket, request := call.Ticket, call.Worker
	return &workerv1.Call{
		Id: id, Tool: request.Tool, Arguments: request.Arguments, IdempotencyKey: request.IdempotencyKey,
		Attempt: ticket.GetCall().GetAttempt(), Timeout: durationpb.New(request.Timeout),
		Tenant: ticket.GetTenant(), RunId: ticket.GetRunId(), Workflow: ticket.GetWorkflow(), Step: ticket.GetStep(), Identity: ticket.GetCapability(),
		Traceparent: request.Traceparent,
	}
}

// await follows an attempt from one stream of its worker to the next. Its time-out is not applied
// while the worker is away, which may be holding a result that it had in time.
func (h *Hub) await(ctx context.Context, call machine.Call, to assignment) (machine.Result, error) {
	heard := time.Now()
	deadline := heard.Add(call.Worker.Timeout)
	for ctx.Err() == nil {
		s, joined := h.find(to.Worker)
		if s != nil && s.number >= to.Connection {
			// If the attempt was released instead, its run has moved on and ignores this result.
			s.unreserve(to.Attempt)
			a := s.held(to.Attempt)
			if a == nil {
				return undelivered(), nil
			}
			if result, ended := s.await(ctx, a, deadline); ended {
				return result, nil
			}
			heard = later(heard, s.lastHeard())
		}
		select {
		case <-ctx.Done():
		case <-joined:
		case <-time.After(time.Until(heard.Add(h.HeartbeatTimeout))):
			var alive bool
			if heard, alive = h.askPeers(ctx, to); !alive && ctx.Err() == nil && !closed(joined) {
				return machine.Result{}, nil
			}
		}
	}
	return machine.Result{}, ctx.Err()
}

// await returns an attempt's result, unless the stream or ctx ends first.
func (s *session) await(ctx context.Context, a *attempt, deadline time.Time) (result machine.Result, ended bool) {
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		select {
		case <-a.done:
		case <-ctx.Done():
		case <-s.ctx.Done():
		case <-timeout.C:
			if s.ctx.Err() == nil && s.running(a) {
				return timedOut(), true
			}
			continue
		}
		if closed(a.done) {
			return a.result, true
		}
		return result, false
	}
}

// Release stops an attempt, lets go of its result, or takes it out of its queue. A worker that is
// away is told when it comes back and reports the attempt.
func (h *Hub) Release(ctx context.Context, call machine.Call) {
	if call.Worker.Worker == "" {
		h.queues.withdraw(ctx, call)
	} else if to := assignmentOf(call); !h.releaseHere(to) {
		h.tellPeers(to)
	}
}

// releaseHere reports whether the worker could be told.
func (h *Hub) releaseHere(to assignment) bool {
	s, _ := h.find(to.Worker)
	return s != nil && s.release(to.Attempt) && s.ctx.Err() == nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
