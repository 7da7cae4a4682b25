// Package modelgateway is the service that turns one model request into one provider's wire format.
package modelgateway

import (
	"context"

	"google.golang.org/grpc"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/model-gateway/internal/api"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

// Config is what the service runs with.
type Config struct {
	// Node is the service's surroundings.
	Node *node.Node
	// Getenv looks up the variables that hold providers' keys and addresses.
	Getenv func(string) string
}

// Run serves until ctx ends, and then returns nil. It fails at once on a script that has mistakes.
// A provider that lacks its key fails only the calls that are made to it.
func Run(ctx context.Context, config Config) error {
	router, err := route.Open(ctx, config.Node.Config, config.Node.JetStream, config.Getenv, config.Node.Log)
	if err != nil {
		return err
	}
	defer router.Close()
	router.Records.Measure(config.Node.Metrics)
	runs, err := journal.Open(context.WithoutCancel(ctx), config.Node.JetStream)
	if err != nil {
		return err
	}
	attempts := effect.NewLedger[*gatewayv1.GenerateResponse]()
	defer attempts.Close()

	return config.Node.Serve(ctx, func(server *grpc.Server) {
		gatewayv1.RegisterModelServiceServer(server, api.NewModels(config.Node.Gate(), router, attempts, config.Node.JetStream.Conn()))
		gatewayv1.RegisterCompatServiceServer(server, api.Compat{CompatServiceServer: compat.New(router), Gate: config.Node.Gate()})
		effectv1.RegisterEffectServiceServer(server, attempts)
		modelv1.RegisterModelServiceServer(server, &api.Reports{Router: router, Journal: runs, Redactor: config.Node.Redactor()})
	}, grpc.MaxRecvMsgSize(rpc.Unlimited))
}
