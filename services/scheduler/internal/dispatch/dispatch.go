// Package dispatch takes a run's effects to the services that carry them out.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/signer"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// ErrStale means that an attempt was not started because its ticket was too old. The caller must
// see in the journal that the attempt is still wanted, and may then start it again.
var ErrStale = errors.New("the ticket was too old")

const (
	pause          = 50 * time.Millisecond
	releaseTimeout = 2 * time.Second
)

// Workers carries out the calls of workers' tools, as a Dispatcher does the others.
type Workers interface {
	Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error)
	Release(ctx context.Context, call machine.Call)
}

// Dispatcher waits for a service that is down for as long as it takes.
type Dispatcher struct {
	Gateway grpc.ClientConnInterface
	Broker  grpc.ClientConnInterface
	Workers Workers
	// Token is the services' own.
	Token string
	// Signer gives each attempt its capability.
	Signer *signer.Signer
}

// Perform returns how an attempt ended. Only the scheduler that journalled the attempt may start
// it, by giving the time at which it knew the attempt to be wanted. With a zero time, Perform
// attaches to the attempt if it is running, and reports it as cut off if it is not.
func (d *Dispatcher) Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	if !wanted.IsZero() {
		call.Ticket = proto.CloneOf(call.Ticket)
		call.Ticket.Capability = d.Signer.Call(call.Lineage, call.Ticket, call.HTTP.GetUrl(), wanted)
	}
	if call.Worker != nil {
		return d.performByWorker(ctx, call, wanted)
	}
	ctx = rpc.WithToken(ctx, d.Token)
	for {
		result, err := d.send(ctx, call, wanted)
		result.Ticket = call.Ticket
		switch code := status.Code(err); {
		case code == codes.OK, code == codes.NotFound:
			return result, nil
		case code == codes.PermissionDenied:
			result.Failure = Denial(err)
			return result, nil
		case code != codes.FailedPrecondition && !isOutage(code):
			return result, fmt.Errorf("the call %s: %w", call.Ticket.GetCall().GetId(), err)
		case !rest(ctx):
			return result, ctx.Err()
		case code == codes.FailedPrecondition:
			return result, ErrStale
		}
		// The request may have arrived, so from here on it can only be attached to.
		wanted = time.Time{}
	}
}

// Denial returns what a run is told when a call's capability is refused.
func Denial(refusal error) *effectv1.Failure {
	return &effectv1.Failure{Error: fault.Workflow(fault.Denied, "%s", status.Convert(refusal).Message())}
}

func (d *Dispatcher) send(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	ticket, model, command, http, tool := proto.CloneOf(call.Ticket), call.Model, call.Command, call.HTTP, call.Tool
	if wanted.IsZero() {
		model, command, http, tool = nil, nil, nil, nil
	} else {
		ticket.IssueTime = timestamppb.New(wanted)
	}
	if call.Model != nil {
		reply, err := gatewayv1.NewModelServiceClient(d.Gateway).Generate(ctx, &gatewayv1.GenerateRequest{
			Ticket: ticket, Model: model.GetModel(), Prompt: model.GetPrompt(), Caller: model.GetCaller(), Counted: model.GetCounted(),
		}, grpc.WaitForReady(true))
		return machine.Result{Completion: reply.GetCompletion(), Failure: reply.GetFailure(), Record: reply.GetRecord()}, err
	}
	if call.Tool != nil {
		reply, err := brokerv1.NewToolServiceClient(d.Broker).CallTool(ctx, &brokerv1.CallToolRequest{Ticket: ticket, Call: tool}, grpc.WaitForReady(true))
		return machine.Result{
			Value: reply.GetValue(), Attachments: reply.GetAttachments(), Failure: reply.GetFailure(), Refusals: reply.GetRefusals(), Checkpoint: reply.GetCheckpoint(),
		}, err
	}
	if call.HTTP != nil {
		reply, err := brokerv1.NewHttpServiceClient(d.Broker).CallHttp(ctx, &brokerv1.CallHttpRequest{Ticket: ticket, Call: http}, grpc.WaitForReady(true))
		return machine.Result{Value: reply.GetValue(), Failure: reply.GetFailure()}, err
	}
	reply, err := brokerv1.NewCommandServiceClient(d.Broker).RunCommand(ctx,
		&brokerv1.RunCommandRequest{Ticket: ticket, Sandbox: command.GetSandbox(), Command: command.GetCommand()}, grpc.WaitForReady(true))
	return machine.Result{Exit: reply.GetExit(), Failure: reply.GetFailure(), Refusals: reply.GetRefusals(), Checkpoint: reply.GetCheckpoint()}, err
}

// Release stops an attempt, or lets go of its result. A service that misses this has either lost
// the attempt already, or drops its result in time.
func (d *Dispatcher) Release(ctx context.Context, call machine.Call) {
	if call.Worker != nil {
		d.Workers.Release(ctx, call)
		return
	}
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, d.Token), releaseTimeout)
	defer cancel()
	service := d.Broker
	if call.Model != nil {
		service = d.Gateway
	}
	_, _ = effectv1.NewEffectServiceClient(service).Release(ctx, &effectv1.ReleaseRequest{Ticket: call.Ticket})
}

// isOutage includes Canceled, which is how a server that stops ends the calls that it cuts off.
func isOutage(code codes.Code) bool {
	return code == codes.Unavailable || code == codes.Canceled
}

// rest pauses between two tries, and reports whether the caller is still there.
func rest(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
