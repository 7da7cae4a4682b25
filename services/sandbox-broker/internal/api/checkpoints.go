package api

import (
	"cmp"
	"context"
	"errors"
	"path"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/compare"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// HoldCheckpoints implements the CustodyService.
func (c *Custody) HoldCheckpoints(ctx context.Context, request *brokerv1.HoldCheckpointsRequest) (*brokerv1.HoldCheckpointsResponse, error) {
	if err := c.Checkpoints.HoldMany(ctx, request.GetTenant(), request.GetRunId(), request.GetIds()); err != nil {
		return nil, checkpointStatus(err)
	}
	return &brokerv1.HoldCheckpointsResponse{}, nil
}

// CompareCheckpoints implements the CustodyService.
func (c *Custody) CompareCheckpoints(ctx context.Context, request *brokerv1.CompareCheckpointsRequest) (*brokerv1.CompareCheckpointsResponse, error) {
	selected := cmp.Or(request.GetPath(), "/")
	if !path.IsAbs(selected) || path.Clean(selected) != selected {
		return nil, status.Errorf(codes.InvalidArgument, "%.200q is not a clean, absolute path, such as /workspace/notes", selected)
	} else if request.GetOffset() < 0 || request.GetCount() < 0 {
		return nil, status.Error(codes.InvalidArgument, "offset and count cannot be negative")
	}
	source := compare.Source{Store: c.Checkpoints, Drivers: c.Drivers}
	before, err := source.View(ctx, request.GetTenant(), request.GetBefore(), selected)
	if err != nil {
		return nil, checkpointStatus(err)
	}
	after, err := source.View(ctx, request.GetTenant(), request.GetAfter(), selected)
	if err != nil {
		return nil, checkpointStatus(err)
	}
	changes, more, err := compare.Page(ctx, before, after, compare.Query{
		Offset: request.GetOffset(), Count: int64(cmp.Or(request.GetCount(), largestPage)), Patches: request.GetPatches(),
		StartAfter: string(request.GetStartAfter()),
	})
	if err != nil {
		return nil, checkpointStatus(err)
	}
	return &brokerv1.CompareCheckpointsResponse{Changes: changes, More: more}, nil
}

// ReadCheckpoint implements the CustodyService.
func (c *Custody) ReadCheckpoint(request *brokerv1.ReadCheckpointRequest, stream brokerv1.CustodyService_ReadCheckpointServer) error {
	ctx, source := stream.Context(), compare.Source{Store: c.Checkpoints, Drivers: c.Drivers}
	picked, err := source.Pick(ctx, request.GetTenant(), request.GetId(), request.GetPaths())
	if err != nil {
		return checkpointStatus(err)
	}
	return checkpointStatus(picked.Read(ctx, func(file *historyv1.StateFile, data []byte) error {
		return stream.Send(&brokerv1.ReadCheckpointResponse{File: file, Data: data})
	}))
}

// checkpointStatus gives a code to the errors that trying again does not mend.
func checkpointStatus(err error) error {
	switch {
	case errors.Is(err, checkpoint.ErrForeign), errors.Is(err, checkpoint.ErrDamaged), errors.As(err, new(driver.UnsupportedError)):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, checkpoint.ErrNotFound):
		return status.Error(codes.FailedPrecondition, "the checkpoint of the sandbox's files has been deleted")
	default:
		return err
	}
}
