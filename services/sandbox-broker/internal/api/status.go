package api

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
)

// toStatus gives a code to the errors that are a client's to fix.
func toStatus(err error) error {
	switch {
	case errors.Is(err, files.ErrNotFound), errors.As(err, new(secret.NotFoundError)), errors.As(err, new(snapshot.NotFoundError)):
		return status.Error(codes.NotFound, err.Error())
	case errors.As(err, new(files.InvalidError)), errors.As(err, new(files.TooLargeError)), errors.As(err, new(secret.InvalidError)):
		return status.Error(codes.InvalidArgument, err.Error())
	default:
		return err
	}
}
