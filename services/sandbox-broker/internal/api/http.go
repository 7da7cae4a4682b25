package api

import (
	"context"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/permit"
)

// HTTP is the HttpService.
type HTTP struct {
	brokerv1.UnimplementedHttpServiceServer

	Attempts Attempts
	Caller   *httptool.Caller
}

// CallHttp implements the HttpService.
func (h *HTTP) CallHttp(ctx context.Context, request *brokerv1.CallHttpRequest) (*brokerv1.CallHttpResponse, error) { //nolint:revive // The name is generated.
	return once(ctx, h.Attempts, request.GetTicket(), permit.ForHTTP(request.GetTicket()), func(ctx context.Context) (*brokerv1.CallHttpResponse, error) {
		return h.Caller.Call(ctx, request.GetTicket(), request.GetCall()), nil
	})
}
