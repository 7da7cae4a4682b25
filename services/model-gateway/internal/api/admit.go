package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/access"
)

// Compat is a CompatService that takes no other service's word for who a caller is.
type Compat struct {
	gatewayv1.CompatServiceServer

	Gate *access.Gate
}

// Exchange implements the CompatService.
func (c Compat) Exchange(request *gatewayv1.ExchangeRequest, client gatewayv1.CompatService_ExchangeServer) error {
	if err := c.admit(client.Context(), request.GetCaller()); err != nil {
		return err
	}
	return c.CompatServiceServer.Exchange(request, client)
}

func (c Compat) admit(ctx context.Context, caller *gatewayv1.Caller) error {
	token := caller.GetToken()
	if caller.Token = ""; caller.GetRunId() != "" {
		call, err := c.Gate.Capability(token, caller.GetTenant(), caller.GetRunId())
		if err != nil {
			return err
		}
		return confine(caller, call)
	}
	user, err := c.Gate.Admit(ctx, token, access.Models)
	caller.Tenant, caller.Principal, caller.Providers = user.Tenant, user.Name, nil
	return err
}

// confine keeps a caller to the providers of its capability.
func confine(caller *gatewayv1.Caller, call *identity.Call) error {
	if caller.Providers = scope.Set(call.Lineage.Actor().Scopes).Names(scope.Models); len(caller.GetProviders()) == 0 {
		return status.Error(codes.PermissionDenied, "the caller has no scope models:PROVIDER:call")
	}
	return nil
}
