package dispatch

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// patience is how long a replica may be silent before its work is given up. The home may be nil.
func (d *Dispatcher) patience(home *machine.Home) time.Duration {
	if home != nil && home.Anchored {
		return time.Duration(d.Cluster.AbandonAfter)
	}
	return time.Duration(d.Cluster.FailoverAfter)
}

// Place returns the broker at which a run's sandbox is to go on.
func (d *Dispatcher) Place(run string, home machine.Home) string {
	return d.Brokers.Place(run, home.Broker, d.patience(&home))
}

// BrokerOf waits for the broker that has a sandbox, or returns replica.ErrLost.
func (d *Dispatcher) BrokerOf(ctx context.Context, home *machine.Home) (*replica.Replica, error) {
	return d.Brokers.Named(ctx, home.Broker, d.patience(home))
}

// CloseSandbox returns once a run's sandbox is gone from every broker that is up. One that is not finds
// the orphan itself.
func (d *Dispatcher) CloseSandbox(ctx context.Context, request *brokerv1.CloseSandboxRequest) error {
	return tellAll(ctx, d, brokerv1.CommandServiceClient.CloseSandbox, request)
}

// ParkSandbox returns once a run's sandboxes have no process at any broker that is up.
func (d *Dispatcher) ParkSandbox(ctx context.Context, request *brokerv1.ParkSandboxRequest) error {
	return tellAll(ctx, d, brokerv1.CommandServiceClient.ParkSandbox, request)
}

// TakeSnapshot returns once a run's snapshot is stored, or never will be.
func (d *Dispatcher) TakeSnapshot(ctx context.Context, request *brokerv1.TakeSnapshotRequest, home *machine.Home) (*brokerv1.TakeSnapshotResponse, error) {
	reply, err := persist(ctx, d, d.at(home), brokerv1.CommandServiceClient.TakeSnapshot, request)
	if !errors.Is(err, replica.ErrLost) {
		return reply, err
	}
	// No call follows a snapshot, so the journal need not hear of this move. See machine.Home for the name.
	request = proto.CloneOf(request)
	if request.Sandbox.Used = request.GetSandbox().GetUsed() || home.Anchored; !home.Anchored {
		request.Sandbox.Name += "last"
	}
	return persist(ctx, d, d.anywhere, brokerv1.CommandServiceClient.TakeSnapshot, request)
}

// performByWorker asks for the checkpoint that the broker gives unasked with a result of its own.
func (d *Dispatcher) performByWorker(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	result, err := d.Workers.Perform(ctx, call, wanted)
	if err != nil || call.Worker.Sandbox == nil || result.CutOff() {
		return result, err
	}
	reply, err := persist(ctx, d, d.at(call.Home), brokerv1.CommandServiceClient.TakeCheckpoint,
		&brokerv1.TakeCheckpointRequest{Tenant: call.Ticket.GetTenant(), RunId: call.Ticket.GetRunId(), Sandbox: call.Worker.Sandbox})
	if errors.Is(err, replica.ErrLost) {
		// The worker's changes to the files have gone with the broker.
		return machine.Result{Ticket: call.Ticket}, nil
	}
	result.Checkpoint, result.Refusals = reply.GetCheckpoint(), reply.GetRefusals()
	return result, err
}

// reach waits for a broker.
type reach func(context.Context) (*replica.Replica, error)

func (d *Dispatcher) at(home *machine.Home) reach {
	return func(ctx context.Context) (*replica.Replica, error) { return d.BrokerOf(ctx, home) }
}

func (d *Dispatcher) anywhere(ctx context.Context) (*replica.Replica, error) {
	return d.Brokers.Any(ctx, "")
}

// method is one of the CommandService that is safe to repeat.
type method[Q, R any] func(brokerv1.CommandServiceClient, context.Context, Q, ...grpc.CallOption) (R, error)

// persist sends a request until a broker is there to answer.
func persist[Q, R any](ctx context.Context, d *Dispatcher, broker reach, send method[Q, R], request Q) (reply R, err error) {
	for {
		to, err := broker(ctx)
		if err != nil {
			return reply, err
		}
		reply, err = send(brokerv1.NewCommandServiceClient(to), rpc.WithToken(ctx, d.Token), request, grpc.WaitForReady(true))
		if !isOutage(status.Code(err)) || !rest(ctx) {
			return reply, err
		}
	}
}

// tellAll sends a request to each broker that is up, until one at least has answered.
func tellAll[Q, R any](ctx context.Context, d *Dispatcher, send method[Q, R], request Q) error {
	for {
		answered := false
		for _, to := range d.Brokers.Up() {
			_, err := send(brokerv1.NewCommandServiceClient(to), rpc.WithToken(ctx, d.Token), request, grpc.WaitForReady(true))
			if err != nil && !isOutage(status.Code(err)) {
				return err
			}
			answered = answered || err == nil
		}
		if answered || !rest(ctx) {
			return ctx.Err()
		}
	}
}
