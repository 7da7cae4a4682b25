package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Ledger holds the broker's attempts of every kind, so that one Release reaches any of them.
type Ledger = effect.Ledger[proto.Message]

// once is Ledger.Do for one kind of reply.
func once[R proto.Message](ctx context.Context, ledger *Ledger, ticket *effectv1.Ticket, work func(context.Context) (R, error)) (R, error) {
	var none R
	if !topology.ValidName(ticket.GetTenant()) || !topology.ValidName(ticket.GetRunId()) {
		return none, errBadID
	}
	result, err := ledger.Do(ctx, ticket, func(ctx context.Context) (proto.Message, error) { return work(ctx) })
	if err != nil {
		return none, err
	}
	return result.(R), nil
}
