package access

import (
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/pkg/identity"
)

var errLifeOver = status.Error(codes.PermissionDenied, "the agent's life is over; raise limits.agent_life for agents that wait so long")

// Alive is all that is left to check for whoever signed a lineage's call.
func Alive(lineage *corev1.Lineage, now time.Time) error {
	for _, grant := range lineage.GetGrants() {
		if end := grant.GetExpireTime(); end != nil && !now.Before(end.AsTime()) {
			return errLifeOver
		}
	}
	return nil
}

// Capability checks the token of a call that is made for a run.
func (g *Gate) Capability(token, tenant, run string) (*identity.Call, error) {
	call, err := g.Keyring.Verifier().Call(token, time.Now())
	switch {
	case errors.Is(err, identity.ErrExpired):
		return nil, errLifeOver
	case token == "":
		return nil, status.Error(codes.PermissionDenied, "the call has no capability")
	case err != nil:
		return nil, status.Errorf(codes.PermissionDenied, "the call's capability is refused: %v", err)
	case call.Lineage.Root().Tenant != tenant || call.Lineage.Actor().Run != run:
		return nil, status.Error(codes.PermissionDenied, "the call's capability is another run's")
	}
	return call, nil
}

// Ticket checks that a ticket's capability was signed for its very attempt, and has some scopes.
func (g *Gate) Ticket(ticket *effectv1.Ticket, needed ...string) (*identity.Call, error) {
	call, err := g.Capability(ticket.GetCapability(), ticket.GetTenant(), ticket.GetRunId())
	if err != nil {
		return nil, err
	}
	if call.ID != ticket.GetCall().GetId() || call.Attempt != ticket.GetCall().GetAttempt() || call.Tool != ticket.GetTool() {
		return nil, status.Error(codes.PermissionDenied, "the call's capability is another call's")
	}
	for _, scope := range needed {
		if !call.Lineage.Allows(scope) {
			return nil, status.Errorf(codes.PermissionDenied, "the caller lacks the scope %s", scope)
		}
	}
	return call, nil
}
