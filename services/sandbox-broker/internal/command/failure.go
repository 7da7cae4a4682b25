package command

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// authorError is a failure that the workflow's author can fix.
type authorError struct {
	code fault.Code
	error
}

// toFailure holds the operator responsible for all that is not known to be the author's.
func toFailure(err error) *effectv1.Failure {
	if author, ok := errors.AsType[authorError](err); ok {
		return &effectv1.Failure{Error: fault.Workflow(author.code, "%v", author)}
	}
	if said, ok := errors.AsType[*dialogue.Failure](err); ok {
		failure := fault.Workflow(said.Code, "%s", said.Message)
		failure.Step = fmt.Sprintf("%.1000s", said.Step)
		return &effectv1.Failure{Error: failure}
	}
	if bad, ok := errors.AsType[driver.BadCommandError](err); ok {
		return &effectv1.Failure{Error: fault.Workflow(fault.Failed, "%v", bad)}
	}
	if errors.As(err, new(driver.ExhaustedError)) || errors.As(err, new(driver.UnsupportedError)) {
		return &effectv1.Failure{Error: fault.Workflow(fault.Failed, "%v", err)}
	}
	if large, ok := errors.AsType[files.TooLargeError](err); ok {
		return &effectv1.Failure{Error: fault.Workflow(fault.TooLarge, "%v", large)}
	}
	return &effectv1.Failure{Error: fault.Engine(fault.SandboxBroker, fault.Failed, "%v", err)}
}

// CheckProvider returns the gRPC status with which a sandbox of a provider would be refused, or nil.
func (r *Runner) CheckProvider(name string) error {
	if _, err := r.driver(name); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// Status is Failure for a caller who is no run, as a gRPC status. One that err has already is kept.
func (r *Runner) Status(ctx context.Context, id driver.ID, err error) error {
	if _, known := status.FromError(err); known {
		return err
	} else if errors.As(err, new(QuotaError)) {
		return status.Error(codes.ResourceExhausted, err.Error())
	}
	switch failure, err := r.Failure(ctx, id, err); {
	case err != nil:
		return status.Error(codes.Unavailable, err.Error())
	case failure.GetError().GetKind() == fault.KindEngine:
		return status.Error(codes.Internal, failure.GetError().GetMessage())
	default:
		return status.Error(codes.InvalidArgument, failure.GetError().GetMessage())
	}
}
