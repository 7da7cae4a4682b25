// Package api serves the model-gateway's gRPC interface.
package api

import (
	"context"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/durationpb"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

// Models is the ModelService.
type Models struct {
	gatewayv1.UnimplementedModelServiceServer

	router *route.Router
	ledger *effect.Ledger[*gatewayv1.GenerateResponse]
	deltas *nats.Conn
}

// NewModels returns a service that makes each attempt once, and publishes its deltas.
func NewModels(router *route.Router, ledger *effect.Ledger[*gatewayv1.GenerateResponse], deltas *nats.Conn) *Models {
	return &Models{router: router, ledger: ledger, deltas: deltas}
}

// Generate implements the ModelService.
func (m *Models) Generate(ctx context.Context, request *gatewayv1.GenerateRequest) (*gatewayv1.GenerateResponse, error) {
	return m.ledger.Do(ctx, request.GetTicket(), func(ctx context.Context) (*gatewayv1.GenerateResponse, error) {
		live := delta.NewPublisher(m.deltas, request.GetTicket())
		defer live.Close()

		completion, _, err := m.router.Generate(ctx, route.Request{Model: request.GetModel(), Prompt: request.GetPrompt()}, live)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return &gatewayv1.GenerateResponse{Result: &gatewayv1.GenerateResponse_Failure{Failure: failure(err)}}, nil
		default:
			return &gatewayv1.GenerateResponse{Result: &gatewayv1.GenerateResponse_Completion{Completion: completion}}, nil
		}
	})
}

func failure(err error) *effectv1.Failure {
	cause := provider.AsError(err)
	failure := &effectv1.Failure{
		Error:     fault.Engine(fault.ModelGateway, fault.ModelFailed, "%s", cause.Message),
		Transient: cause.Class == provider.Transient,
	}
	if cause.Class == provider.BadRequest {
		failure.Error = fault.Workflow(fault.ModelFailed, "%s", cause.Message)
	}
	if cause.RetryAfter > 0 {
		failure.RetryAfter = durationpb.New(cause.RetryAfter)
	}
	return failure
}
