package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/webhook"
)

// Deliveries is the DeliveryService.
type Deliveries struct {
	brokerv1.UnimplementedDeliveryServiceServer

	Caller *httptool.Caller
	Keys   *auth.Keyring
	// Timeout is how long an endpoint has to answer.
	Timeout time.Duration
}

// AdmitEndpoint implements the DeliveryService.
func (d *Deliveries) AdmitEndpoint(ctx context.Context, request *brokerv1.AdmitEndpointRequest) (*brokerv1.AdmitEndpointResponse, error) {
	if err := d.Caller.CheckEndpoint(ctx, request.GetEndpoint()); errors.As(err, new(secret.StorageError)) {
		return nil, err
	} else if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	signer, err := d.signer(request.GetEndpoint())
	if err != nil {
		return nil, err
	}
	return &brokerv1.AdmitEndpointResponse{Secret: signer.Secret()}, nil
}

// Deliver implements the DeliveryService.
func (d *Deliveries) Deliver(ctx context.Context, request *brokerv1.DeliverRequest) (*brokerv1.DeliverResponse, error) {
	signer, err := d.signer(request.GetEndpoint())
	if err != nil {
		return nil, err
	}
	return d.Caller.Deliver(ctx, request, signer, d.Timeout)
}

func (d *Deliveries) signer(endpoint *brokerv1.Endpoint) (webhook.Signer, error) {
	return webhook.NewSigner(d.Keys, endpoint.GetTenant(), endpoint.GetWebhookId(), endpoint.GetUrl())
}
