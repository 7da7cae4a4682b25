package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/permit"
)

// Ledger holds the broker's attempts of every kind, so that one Release reaches any of them.
type Ledger = effect.Ledger[proto.Message]

// Attempts is the one way in for the calls of runs.
type Attempts struct {
	Ledger  *Ledger
	Permits *permit.Checker
}

// once is Ledger.Do for one kind of reply. A ticket that may start the work must have what that needs.
func once[R proto.Message](ctx context.Context, attempts Attempts, ticket *effectv1.Ticket, need permit.Need, work func(context.Context) (R, error)) (R, error) {
	var none R
	if !topology.ValidName(ticket.GetTenant()) || !topology.ValidName(ticket.GetRunId()) {
		return none, errBadID
	}
	if ticket.GetIssueTime() != nil {
		if err := attempts.Permits.Check(ticket, need); err != nil {
			return none, err
		}
	}
	result, err := attempts.Ledger.Do(ctx, ticket, func(ctx context.Context) (proto.Message, error) { return work(ctx) })
	if err != nil {
		return none, err
	}
	return result.(R), nil
}
