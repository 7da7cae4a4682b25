package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
)

// Snapshots is the SnapshotService.
type Snapshots struct {
	sandboxv1.UnimplementedSnapshotServiceServer

	Catalog *snapshot.Catalog
}

// GetSnapshot implements the SnapshotService.
func (s *Snapshots) GetSnapshot(ctx context.Context, request *sandboxv1.GetSnapshotRequest) (*sandboxv1.GetSnapshotResponse, error) {
	found, err := s.Catalog.Resolve(ctx, auth.Caller(ctx).Tenant, request.GetRef())
	if err != nil {
		return nil, toStatus(err)
	}
	return &sandboxv1.GetSnapshotResponse{Snapshot: found.Value.GetSnapshot()}, nil
}

// ListSnapshots implements the SnapshotService.
func (s *Snapshots) ListSnapshots(ctx context.Context, request *sandboxv1.ListSnapshotsRequest) (*sandboxv1.ListSnapshotsResponse, error) {
	all := s.Catalog.List(ctx, auth.Caller(ctx).Tenant, request.GetWorkflow(), pageStart(request))
	page, next, err := pageOf(request, all, (*brokerv1.SnapshotRecord).GetSnapshot)
	return &sandboxv1.ListSnapshotsResponse{Snapshots: page, NextPageToken: next}, err
}

// DeleteSnapshot implements the SnapshotService.
func (s *Snapshots) DeleteSnapshot(ctx context.Context, request *sandboxv1.DeleteSnapshotRequest) (*sandboxv1.DeleteSnapshotResponse, error) {
	found, err := s.Catalog.Delete(ctx, auth.Caller(ctx).Tenant, request.GetId())
	if !found && err == nil {
		err = status.Errorf(codes.NotFound, "there is no snapshot with the id %.128q", request.GetId())
	}
	return &sandboxv1.DeleteSnapshotResponse{}, err
}
