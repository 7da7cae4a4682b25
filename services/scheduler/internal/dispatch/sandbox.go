package dispatch

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// CloseSandbox returns once a run's sandbox is gone.
func (d *Dispatcher) CloseSandbox(ctx context.Context, request *brokerv1.CloseSandboxRequest) error {
	_, err := persist(rpc.WithToken(ctx, d.Token), d.commands().CloseSandbox, request)
	return err
}

// ParkSandbox returns once a run's sandboxes have no process.
func (d *Dispatcher) ParkSandbox(ctx context.Context, request *brokerv1.ParkSandboxRequest) error {
	_, err := persist(rpc.WithToken(ctx, d.Token), d.commands().ParkSandbox, request)
	return err
}

// TakeSnapshot returns once a run's snapshot is stored, or never will be.
func (d *Dispatcher) TakeSnapshot(ctx context.Context, request *brokerv1.TakeSnapshotRequest) (*brokerv1.TakeSnapshotResponse, error) {
	return persist(rpc.WithToken(ctx, d.Token), d.commands().TakeSnapshot, request)
}

// performByWorker asks for the checkpoint that the broker gives unasked with a result of its own.
func (d *Dispatcher) performByWorker(ctx context.Context, call machine.Call, wanted time.Time) (machine.Result, error) {
	result, err := d.Workers.Perform(ctx, call, wanted)
	if err != nil || call.Worker.Sandbox == nil || result.Value == nil && result.Failure == nil {
		return result, err
	}
	reply, err := persist(rpc.WithToken(ctx, d.Token), d.commands().TakeCheckpoint,
		&brokerv1.TakeCheckpointRequest{Tenant: call.Ticket.GetTenant(), RunId: call.Ticket.GetRunId(), Sandbox: call.Worker.Sandbox})
	result.Checkpoint, result.Refusals = reply.GetCheckpoint(), reply.GetRefusals()
	return result, err
}

func (d *Dispatcher) commands() brokerv1.CommandServiceClient {
	return brokerv1.NewCommandServiceClient(d.Broker)
}

// persist sends a request that is safe to repeat until its service is there to answer.
func persist[Q, R any](ctx context.Context, send func(context.Context, Q, ...grpc.CallOption) (R, error), request Q) (R, error) {
	for {
		reply, err := send(ctx, request, grpc.WaitForReady(true))
		if !isOutage(status.Code(err)) || !rest(ctx) {
			return reply, err
		}
	}
}
