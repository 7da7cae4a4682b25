// Package api serves the sandbox-broker's gRPC services.
package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/permit"
)

// Commands is the CommandService.
type Commands struct {
	brokerv1.UnimplementedCommandServiceServer

	Attempts Attempts
	Runner   *command.Runner
	MCP      *mcp.Client
}

var errBadID = status.Error(codes.InvalidArgument, "a tenant and a run's id have 1 to 128 characters of a-z, 0-9, _ and -")

// RunCommand implements the CommandService.
func (c *Commands) RunCommand(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	if caller := request.GetCommand().GetModelCaller(); caller != nil {
		caller.Token = request.GetTicket().GetCapability()
	}
	return once(ctx, c.Attempts, request.GetTicket(), permit.InSandbox(request.GetTicket(), request.GetSandbox()), func(ctx context.Context) (*brokerv1.RunCommandResponse, error) {
		return c.Runner.Run(ctx, request)
	})
}

// Converse implements the CommandService.
func (c *Commands) Converse(stream brokerv1.CommandService_ConverseServer) error {
	return c.Runner.Dialogues.Serve(stream)
}

// TakeCheckpoint implements the CommandService. Only a broker that is stopping leaves it unanswered,
// since the worker's result must not be lost over it.
func (c *Commands) TakeCheckpoint(ctx context.Context, request *brokerv1.TakeCheckpointRequest) (*brokerv1.TakeCheckpointResponse, error) {
	spec := request.GetSandbox()
	id := command.IDOf(request.GetTenant(), request.GetRunId(), spec.GetName())
	spec.Attachments, spec.Desktop = nil, false
	trace, err := c.Runner.Change(ctx, id, spec, func(*command.Session) error { return nil })
	if err != nil {
		failure, err := c.Runner.Failure(ctx, id, err)
		if err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		trace.Checkpoint = &eventv1.SandboxCheckpoint{Error: failure.GetError().GetMessage(), TakeTime: timestamppb.Now()}
	}
	return &brokerv1.TakeCheckpointResponse{Checkpoint: trace.Checkpoint, Refusals: trace.Refusals}, nil
}

// TakeSnapshot implements the CommandService.
func (c *Commands) TakeSnapshot(ctx context.Context, request *brokerv1.TakeSnapshotRequest) (*brokerv1.TakeSnapshotResponse, error) {
	if !topology.ValidName(request.GetWorkflow()) {
		return nil, errBadID
	}
	taken, err := c.Runner.Snapshot(ctx, request)
	if err == nil {
		return &brokerv1.TakeSnapshotResponse{Size: taken.GetSize()}, nil
	}
	failure, err := c.Runner.Failure(ctx, command.IDOf(request.GetTenant(), request.GetRunId(), ""), err)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &brokerv1.TakeSnapshotResponse{Error: failure.GetError()}, nil
}

// ParkSandbox implements the CommandService.
func (c *Commands) ParkSandbox(_ context.Context, request *brokerv1.ParkSandboxRequest) (*brokerv1.ParkSandboxResponse, error) {
	for _, name := range request.GetNames() {
		c.Runner.Park(command.IDOf(request.GetTenant(), request.GetRunId(), name), request.GetWaitTime().AsTime())
	}
	return &brokerv1.ParkSandboxResponse{}, nil
}

// CloseSandbox implements the CommandService.
func (c *Commands) CloseSandbox(ctx context.Context, request *brokerv1.CloseSandboxRequest) (*brokerv1.CloseSandboxResponse, error) {
	tenant, run := request.GetTenant(), request.GetRunId()
	if !topology.ValidName(tenant) || !topology.ValidName(run) {
		return nil, errBadID
	}
	id := command.IDOf(tenant, run, request.GetName())
	if c.MCP.Close(id); request.GetEnded() {
		c.MCP.CloseRun(tenant, run)
	}
	if request.GetDiscardSnapshot() {
		if _, err := c.Runner.Snapshots.Delete(ctx, tenant, run); err != nil {
			return nil, err
		}
	}
	return &brokerv1.CloseSandboxResponse{}, c.Runner.Close(ctx, id, request.GetProvider())
}
