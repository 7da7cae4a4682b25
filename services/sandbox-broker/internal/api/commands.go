// Package api serves the sandbox-broker's gRPC services.
package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp"
)

// Commands is the CommandService.
type Commands struct {
	brokerv1.UnimplementedCommandServiceServer

	Ledger *Ledger
	Runner *command.Runner
	MCP    *mcp.Client
}

var errBadID = status.Error(codes.InvalidArgument, "a tenant and a run's id have 1 to 128 characters of a-z, 0-9, _ and -")

// RunCommand implements the CommandService.
func (c *Commands) RunCommand(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	return once(ctx, c.Ledger, request.GetTicket(), func(ctx context.Context) (*brokerv1.RunCommandResponse, error) {
		return c.Runner.Run(ctx, request)
	})
}

// CloseSandbox implements the CommandService.
func (c *Commands) CloseSandbox(ctx context.Context, request *brokerv1.CloseSandboxRequest) (*brokerv1.CloseSandboxResponse, error) {
	if !topology.ValidName(request.GetTenant()) || !topology.ValidName(request.GetRunId()) {
		return nil, errBadID
	}
	id := driver.ID{Tenant: request.GetTenant(), Name: request.GetRunId()}
	c.MCP.Close(id)
	if err := c.Runner.Close(ctx, id); err != nil {
		return nil, err
	}
	return &brokerv1.CloseSandboxResponse{}, nil
}
