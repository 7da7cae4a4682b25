// Package dispatch takes a run's effects to the services that carry them out.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/replica"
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
	Gateways, Brokers *replica.Set
	// Cluster says how long one replica is waited for while another is there.
	Cluster config.Cluster
	Workers Workers
	// Token is the services' own.
	Token string
	// Signer gives each attempt its capability.
	Signer *signer.Signer
	// Traces is nil when they are off.
	Traces *config.Traces
}

// Perform returns how an attempt ended. Only the scheduler that journalled the attempt may start
// it, by giving the time at which it knew the attempt to be wanted. With a zero time, Perform
// attaches to the attempt if it is running, and reports it as cut off if it is not.
func (d *Dispatcher) Perform(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	if !wanted.IsZero() && (call.Worker == nil || call.Worker.Identity) {
		call.Ticket = proto.CloneOf(call.Ticket)
		call.Ticket.Capability = d.Signer.Call(call.Lineage, call.Ticket, call.HTTP.GetUrl(), wanted)
	}
	if d.Traces != nil {
		call = d.traced(call)
	}
	if call.Worker != nil {
		return d.performByWorker(ctx, call, wanted)
	}
	ctx = rpc.WithToken(ctx, d.Token)
	if wanted.IsZero() {
		return d.find(ctx, call)
	}
	return d.start(ctx, call, wanted)
}

// start sends an attempt to one replica, once.
func (d *Dispatcher) start(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	var to *replica.Replica
	var err error
	if call.Home != nil {
		to, err = d.BrokerOf(ctx, call.Home)
	} else {
		to, err = d.serviceOf(call).Any(ctx, call.Ticket.GetRunId())
	}
	if errors.Is(err, replica.ErrLost) {
		// Nothing has been sent, so another attempt needs nobody's leave. It moves the sandbox.
		return machine.Result{Ticket: call.Ticket, Failure: &effectv1.Failure{
			Deferred: true, Error: fault.Engine(fault.SandboxBroker, fault.Failed, "the broker that has the sandbox does not answer"),
		}}, nil
	} else if err != nil {
		return machine.Result{}, err
	}
	result, err := send(ctx, to, call, wanted)
	switch code := status.Code(err); {
	case code == codes.PermissionDenied:
		result.Failure = Denial(err)
		return result, nil
	case code == codes.FailedPrecondition && rest(ctx):
		return result, ErrStale
	case isOutage(code):
		// The request may have arrived, so from here on it can only be attached to.
		return d.attach(ctx, call, to.ID())
	}
	return outcome(result, err)
}

// Denial returns what a run is told when a call's capability is refused.
func Denial(refusal error) *effectv1.Failure {
	return &effectv1.Failure{Error: fault.Workflow(fault.Denied, "%s", status.Convert(refusal).Message())}
}

// outcome takes an attempt that its service does not have for one that was cut off.
func outcome(result machine.Result, err error) (machine.Result, error) {
	if err != nil && status.Code(err) != codes.NotFound {
		return result, fmt.Errorf("the call %s: %w", result.Ticket.GetCall().GetId(), err)
	}
	return result, nil
}

func (d *Dispatcher) serviceOf(call machine.Call) *replica.Set {
	if call.Model != nil {
		return d.Gateways
	}
	return d.Brokers
}

func send(ctx context.Context, to *replica.Replica, call machine.Call, wanted time.Time) (result machine.Result, err error) {
	defer func() { result.Ticket = call.Ticket }()
	ticket, model, command, http, tool := proto.CloneOf(call.Ticket), call.Model, call.Command, call.HTTP, call.Tool
	if wanted.IsZero() {
		model, command, http, tool = nil, nil, nil, nil
	} else {
		ticket.IssueTime = timestamppb.New(wanted)
	}
	if call.Model != nil {
		reply, err := gatewayv1.NewModelServiceClient(to).Generate(ctx, &gatewayv1.GenerateRequest{
			Ticket: ticket, Model: model.GetModel(), Prompt: model.GetPrompt(), Caller: model.GetCaller(), Counted: model.GetCounted(),
		}, grpc.WaitForReady(true))
		return machine.Result{Completion: reply.GetCompletion(), Failure: reply.GetFailure(), Record: reply.GetRecord()}, err
	}
	if call.Tool != nil {
		reply, err := brokerv1.NewToolServiceClient(to).CallTool(ctx, &brokerv1.CallToolRequest{Ticket: ticket, Call: tool}, grpc.WaitForReady(true))
		return machine.Result{
			Value: reply.GetValue(), Attachments: reply.GetAttachments(), Failure: reply.GetFailure(), Refusals: reply.GetRefusals(), Checkpoint: reply.GetCheckpoint(),
		}, err
	}
	if call.HTTP != nil {
		reply, err := brokerv1.NewHttpServiceClient(to).CallHttp(ctx, &brokerv1.CallHttpRequest{Ticket: ticket, Call: http}, grpc.WaitForReady(true))
		return machine.Result{Value: reply.GetValue(), Failure: reply.GetFailure()}, err
	}
	reply, err := brokerv1.NewCommandServiceClient(to).RunCommand(ctx,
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
	var releasing sync.WaitGroup
	for _, r := range d.serviceOf(call).Up() {
		releasing.Go(func() {
			_, _ = effectv1.NewEffectServiceClient(r).Release(ctx, &effectv1.ReleaseRequest{Ticket: call.Ticket})
		})
	}
	releasing.Wait()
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
