package workers

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

var (
	errNotInFlight = status.Error(codes.FailedPrecondition, "the call has ended or is not this worker's; a run's files and sandbox are open to a call only while it is in flight")
	errNoTask      = status.Error(codes.InvalidArgument, "the first message must name the call and a task")
)

// ListRunFiles implements the WorkerService.
func (h *Hub) ListRunFiles(ctx context.Context, request *workerv1.ListRunFilesRequest) (*workerv1.ListRunFilesResponse, error) {
	call, err := h.inFlight(ctx, request.GetCall())
	if err != nil {
		return nil, err
	}
	return &workerv1.ListRunFilesResponse{Files: call.Worker.Attachments}, nil
}

// inFlight asks the journal, because a worker's requests need not come to the scheduler that has its stream.
func (h *Hub) inFlight(ctx context.Context, held *workerv1.HeldCall) (machine.Call, error) {
	if closed(h.endOf(ctx, held)) {
		return machine.Call{}, errNotInFlight
	}
	worker := workerKey{auth.Caller(ctx).Tenant, held.GetWorkerId()}
	run, _, _ := strings.Cut(held.GetId(), ".")
	calls, err := h.Runs.InFlight(ctx, worker.Tenant, run)
	if err != nil {
		return machine.Call{}, err
	}
	for _, call := range calls {
		if call.Worker != nil && attemptID(call.Ticket) == held.GetId() && assignmentOf(call).Worker == worker {
			return call, nil
		}
	}
	return machine.Call{}, errNotInFlight
}

// endOf returns a channel that is closed when a call ends, or nil if its stream is not here.
func (h *Hub) endOf(ctx context.Context, held *workerv1.HeldCall) <-chan struct{} {
	if s, _ := h.find(workerKey{auth.Caller(ctx).Tenant, held.GetWorkerId()}); s != nil {
		if a := s.held(held.GetId()); a != nil {
			return a.done
		}
	}
	return nil
}

// awaitLanding returns why a call may use its sandbox no longer.
func (h *Hub) awaitLanding(ctx context.Context, held *workerv1.HeldCall, ended <-chan struct{}) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ended:
			return errNotInFlight
		case <-time.After(h.heartbeatInterval()):
			if _, err := h.inFlight(ctx, held); errors.Is(err, errNotInFlight) {
				return err
			}
		}
	}
}

// UseSandbox implements the WorkerService, by joining the worker's stream to one of the broker's.
func (h *Hub) UseSandbox(stream workerv1.WorkerService_UseSandboxServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) || err == nil && (first.GetCall() == nil || first.GetTask() == nil) {
		return errNoTask
	} else if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(stream.Context())
	defer stop(nil)
	ended := h.endOf(ctx, first.GetCall())
	call, err := h.inFlight(ctx, first.GetCall())
	if err != nil {
		return err
	}
	if call.Worker.Sandbox == nil {
		return status.Errorf(codes.PermissionDenied, "the tool %s may not use its run's sandbox; give it `sandbox: true` in the workflow", call.Worker.Tool)
	}
	go func() { stop(h.awaitLanding(ctx, first.GetCall(), ended)) }()

	broker, err := h.Broker(ctx, call.Home)
	if err != nil {
		return status.Errorf(codes.Unavailable, "the sandbox-broker that has the run's sandbox cannot be reached: %v", err)
	}
	visit, err := brokerv1.NewVisitServiceClient(broker).Visit(rpc.WithToken(ctx, h.Token), grpc.WaitForReady(true))
	if err == nil {
		ticket := proto.CloneOf(call.Ticket)
		ticket.Capability = h.Signer.Call(call.Lineage, ticket, "", time.Now())
		opening := &brokerv1.VisitRequest{Ticket: ticket, Sandbox: call.Worker.Sandbox, Request: first}
		go passInput(stream, visit, opening, stop)
		err = passOutput(visit, stream)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// passInput closes the broker's stream only when the worker has closed its own, since that commits a write.
func passInput(from workerv1.WorkerService_UseSandboxServer, to brokerv1.VisitService_VisitClient, next *brokerv1.VisitRequest, stop func(error)) {
	for to.Send(next) == nil {
		request, err := from.Recv()
		if errors.Is(err, io.EOF) {
			_ = to.CloseSend()
			return
		} else if err != nil {
			stop(err)
			return
		}
		next = &brokerv1.VisitRequest{Request: request}
	}
}

func passOutput(from brokerv1.VisitService_VisitClient, to workerv1.WorkerService_UseSandboxServer) error {
	for {
		reply, err := from.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.Send(reply.GetResponse()); err != nil {
			return err
		}
	}
}
