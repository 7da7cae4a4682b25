package backend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// patience is how long a call waits for a service that is starting or has just come back. It is
// longer than the longest pause between two tries to connect.
const patience = 2 * time.Second

// Service is the replicas of one service, on which generated clients can make their calls.
type Service struct {
	name     string
	replicas *replica.Set
	serving  context.Context
}

// Invoke makes a unary call.
func (s *Service) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	ctx = s.begin(ctx, method)
	to, err := s.choose(ctx, method, request)
	if err == nil {
		err = to.Invoke(ctx, method, request, reply, options...)
	}
	return s.explain(ctx, err)
}

// NewStream starts a streaming call. One about a sandbox waits for its first message, which says where that is.
func (s *Service) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx = s.begin(ctx, method)
	open := func(first any) (grpc.ClientStream, error) {
		to, err := s.choose(ctx, method, first)
		if err != nil {
			return nil, s.explain(ctx, err)
		}
		stream, err := to.NewStream(ctx, kind, method, options...)
		if err != nil {
			return nil, s.explain(ctx, err)
		}
		return explainedStream{stream, func(err error) error { return s.explain(ctx, err) }}, nil
	}
	if aboutSandbox(method) {
		return newLateStream(ctx, open), nil
	}
	return open(nil)
}

// begin returns the context for a call. The caller's must end when its request does. A shutdown does not wait
// for one that is open-ended.
func (s *Service) begin(ctx context.Context, method string) context.Context {
	if access.RuleOf(method).OpenEnded {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		forget := context.AfterFunc(s.serving, func() { cancel(rpc.ErrStopping) })
		context.AfterFunc(ctx, func() { forget() })
	}
	return ctx
}

// choose gives the service a moment to be there. Any broker can tell of a sandbox whose own is away, or forget it.
func (s *Service) choose(ctx context.Context, method string, request any) (*replica.Replica, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if holder := holderOf(method, request); holder != "" {
		if to, err := s.replicas.Named(waiting, holder, patience/2); err == nil {
			return to.Connected(waiting), nil
		}
	}
	to, err := s.replicas.Any(waiting, "")
	switch {
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	case err != nil:
		return nil, status.Error(codes.Unavailable, "no replica of it answers")
	}
	return to.Connected(waiting), nil
}

// explain says which service is unavailable, since a caller sees only the gateway.
func (s *Service) explain(ctx context.Context, err error) error {
	switch code := status.Code(err); {
	case code == codes.Canceled && errors.Is(context.Cause(ctx), rpc.ErrStopping):
		return rpc.ErrStopping
	case code == codes.Unavailable:
		named := status.Convert(err).Proto()
		named.Message = fmt.Sprintf("the %s is unavailable: %s", s.name, named.GetMessage())
		return status.ErrorProto(named)
	default:
		return err
	}
}

func (s *Service) healthy(ctx context.Context) bool {
	reply, err := grpc_health_v1.NewHealthClient(s).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err == nil && reply.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}

type explainedStream struct {
	grpc.ClientStream
	explain func(error) error
}

func (s explainedStream) RecvMsg(message any) error {
	return s.explain(s.ClientStream.RecvMsg(message))
}
