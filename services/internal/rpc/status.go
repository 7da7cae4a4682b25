package rpc

import (
	"context"
	"errors"
	"strings"

	"buf.build/go/protovalidate"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ErrStopping ends a long call when its service shuts down. The caller should make it again.
var ErrStopping = status.Error(codes.Unavailable, "the server is shutting down")

// toStatus gives a code to every error that a handler did not give one.
func toStatus(err error) error {
	var known interface{ GRPCStatus() *status.Status }
	if errors.As(err, &known) {
		return known.GRPCStatus().Err()
	}
	if invalid, ok := errors.AsType[*protovalidate.ValidationError](err); ok {
		return badRequest(invalid)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return status.Error(codes.Canceled, err.Error())
	case isStorageFault(err):
		return status.Errorf(codes.Unavailable, "%v; check that NATS is running and that its disk has room", err)
	default:
		return status.Error(codes.Internal, err.Error())
	}
}

// isStorageFault includes silence, which is all that NATS answers when its disk is full.
func isStorageFault(err error) bool {
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		return true
	}
	// The client's errors are many, and share no type.
	return errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "nats: ")
}

func badRequest(invalid *protovalidate.ValidationError) error {
	detail := &errdetails.BadRequest{}
	for _, violation := range invalid.Violations {
		detail.FieldViolations = append(detail.FieldViolations, &errdetails.BadRequest_FieldViolation{
			Field:       protovalidate.FieldPathString(violation.Proto.GetField()),
			Description: violation.Proto.GetMessage(),
		})
	}
	detailed, err := status.New(codes.InvalidArgument, invalid.Error()).WithDetails(detail)
	if err != nil {
		return err
	}
	return detailed.Err()
}
