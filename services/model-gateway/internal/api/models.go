// Package api serves the model-gateway's gRPC interfaces.
package api

import (
	"cmp"
	"context"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/durationpb"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

// Models is the private ModelService.
type Models struct {
	gatewayv1.UnimplementedModelServiceServer

	gate     *access.Gate
	router   *route.Router
	attempts *effect.Ledger[*gatewayv1.GenerateResponse]
	deltas   *nats.Conn
}

// NewModels returns a service that makes each attempt once, and publishes its deltas.
func NewModels(gate *access.Gate, router *route.Router, attempts *effect.Ledger[*gatewayv1.GenerateResponse], deltas *nats.Conn) *Models {
	return &Models{gate: gate, router: router, attempts: attempts, deltas: deltas}
}

// Generate implements the ModelService.
func (m *Models) Generate(ctx context.Context, request *gatewayv1.GenerateRequest) (*gatewayv1.GenerateResponse, error) {
	ticket := request.GetTicket()
	caller := cmp.Or(request.GetCaller(), &gatewayv1.Caller{Tenant: ticket.GetTenant(), RunId: ticket.GetRunId()})
	if ticket.GetIssueTime() != nil {
		call, err := m.gate.Ticket(ticket)
		if err == nil {
			err = confine(caller, call)
		}
		if err != nil {
			return nil, err
		}
	}
	return m.attempts.Do(ctx, ticket, func(ctx context.Context) (*gatewayv1.GenerateResponse, error) {
		live := delta.NewPublisher(m.deltas, ticket)
		defer live.Close()

		completion, record, err := m.router.Generate(ctx, route.Request{
			Caller: caller, Model: request.GetModel(), Prompt: request.GetPrompt(), Counted: request.GetCounted(), Files: true,
		}, live)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return &gatewayv1.GenerateResponse{Record: record, Result: &gatewayv1.GenerateResponse_Failure{Failure: failure(provider.AsError(err), record)}}, nil
		default:
			return &gatewayv1.GenerateResponse{Record: record, Result: &gatewayv1.GenerateResponse_Completion{Completion: completion}}, nil
		}
	})
}

func failure(cause *provider.Error, record *modelv1.CallRecord) *effectv1.Failure {
	failure := &effectv1.Failure{Error: record.GetError(), Transient: cause.Class == provider.Transient, Deferred: cause.Class == provider.Limited}
	if cause.RetryAfter > 0 {
		failure.RetryAfter = durationpb.New(cause.RetryAfter)
	}
	if record.GetModel() != "" {
		failure.Usage = record.GetUsage()
	}
	return failure
}

// DeleteBudgets implements the ModelService.
func (m *Models) DeleteBudgets(ctx context.Context, request *gatewayv1.DeleteBudgetsRequest) (*gatewayv1.DeleteBudgetsResponse, error) {
	return &gatewayv1.DeleteBudgetsResponse{}, m.router.Budgets.Delete(ctx, request.GetTenant(), request.GetRunId())
}
