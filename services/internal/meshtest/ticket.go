package meshtest

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/scope"
)

// Capability returns the token of a ticket's attempt, as that of a run which has some scopes.
func (m *Mesh) Capability(ticket *effectv1.Ticket, scopes ...string) string {
	lineage := &corev1.Lineage{Tenant: ticket.GetTenant(), RootRunId: ticket.GetRunId(), Grants: []*corev1.Grant{{RunId: ticket.GetRunId(), Scopes: scopes}}}
	return m.Keys.Signer().Call(lineage, ticket, "", time.Now())
}

// Signing returns a connection that gives every scope to each ticket that has no capability.
func (m *Mesh) Signing(conn grpc.ClientConnInterface) grpc.ClientConnInterface {
	return signing{conn, m}
}

type signing struct {
	grpc.ClientConnInterface
	mesh *Mesh
}

type ticketed interface {
	proto.Message
	GetTicket() *effectv1.Ticket
}

func (s signing) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if given, ok := request.(ticketed); ok && given.GetTicket() != nil && given.GetTicket().GetCapability() == "" {
		signed := proto.CloneOf(given)
		signed.GetTicket().Capability = s.mesh.Capability(signed.GetTicket(), scope.All()...)
		request = signed
	}
	return s.ClientConnInterface.Invoke(ctx, method, request, reply, options...)
}
