package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/permit"
)

// ToolCaller makes one attempt at a call. An error means that the outcome is unknown.
type ToolCaller interface {
	Call(ctx context.Context, request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error)
}

// Tools is the ToolService.
type Tools struct {
	brokerv1.UnimplementedToolServiceServer

	Attempts Attempts
	// Files serves the file tools and saves, MCP the calls to servers, and Computer the screen.
	Files, MCP, Computer ToolCaller
}

// CallTool implements the ToolService.
func (t *Tools) CallTool(ctx context.Context, request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error) {
	if request.GetTicket().GetIssueTime() != nil && request.GetCall().GetTool() == nil {
		return nil, status.Error(codes.InvalidArgument, "the request starts an attempt, and names no tool")
	}
	caller := t.Files
	if request.GetCall().GetMcp() != nil {
		caller = t.MCP
	} else if request.GetCall().GetComputer() != nil {
		caller = t.Computer
	}
	return once(ctx, t.Attempts, request.GetTicket(), permit.ForTool(request.GetCall()), func(ctx context.Context) (*brokerv1.CallToolResponse, error) {
		return caller.Call(ctx, request)
	})
}
