package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/webhook"
)

// Custody is the CustodyService.
type Custody struct {
	brokerv1.UnimplementedCustodyServiceServer

	Secrets     *secret.Store
	Files       *files.Store
	Checkpoints *checkpoint.Store
	Snapshots   *snapshot.Catalog
	Drivers     map[string]driver.Driver
}

// VerifyWebhook implements the CustodyService.
func (c *Custody) VerifyWebhook(ctx context.Context, request *brokerv1.VerifyWebhookRequest) (*brokerv1.VerifyWebhookResponse, error) {
	verify := webhook.Schemes[request.GetScheme()]
	if verify == nil {
		return nil, status.Errorf(codes.InvalidArgument, "unknown signature scheme %.80q", request.GetScheme())
	}
	key, err := c.Secrets.Get(ctx, request.GetTenant(), request.GetSecret())
	if errors.As(err, new(secret.StorageError)) {
		return nil, err
	} else if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	id, err := verify(key.Value, webhook.Delivery{Headers: request.GetHeaders(), Body: request.GetBody(), Time: time.Now()})
	if errors.As(err, new(webhook.UnfitSecretError)) {
		return nil, status.Errorf(codes.FailedPrecondition, "the secret %s cannot check %s signatures: %v", key.Name, request.GetScheme(), err)
	} else if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return &brokerv1.VerifyWebhookResponse{DeliveryId: id}, nil
}

// DeleteFiles implements the CustodyService.
func (c *Custody) DeleteFiles(ctx context.Context, request *brokerv1.DeleteFilesRequest) (*brokerv1.DeleteFilesResponse, error) {
	for _, id := range request.GetIds() {
		if err := c.Files.Delete(ctx, request.GetTenant(), id); err != nil {
			return nil, err
		}
	}
	return &brokerv1.DeleteFilesResponse{}, nil
}

// DeleteCheckpoints implements the CustodyService.
func (c *Custody) DeleteCheckpoints(ctx context.Context, request *brokerv1.DeleteCheckpointsRequest) (*brokerv1.DeleteCheckpointsResponse, error) {
	if err := c.Snapshots.DropOrigin(ctx, request.GetTenant(), request.GetRunId()); err != nil {
		return nil, err
	}
	return &brokerv1.DeleteCheckpointsResponse{}, c.Checkpoints.Release(ctx, request.GetTenant(), request.GetRunId())
}
