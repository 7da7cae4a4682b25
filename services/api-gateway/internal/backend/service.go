package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// patience is how long a call waits for a service that is starting or has just come back. It is
// longer than the longest pause between two tries to connect.
const patience = 2 * time.Second

// Service is a connection to one service, on which generated clients can make their calls.
type Service struct {
	name    string
	conn    *grpc.ClientConn
	serving context.Context
}

func dial(serving context.Context, from *node.Node, name, address string) (*Service, error) {
	conn, err := from.Dial(name, address)
	if err != nil {
		return nil, err
	}
	conn.Connect()
	return &Service{name, conn, serving}, nil
}

// Invoke makes a unary call.
func (s *Service) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	ctx = s.begin(ctx, method)
	return s.explain(ctx, s.conn.Invoke(ctx, method, request, reply, options...))
}

// NewStream starts a streaming call.
func (s *Service) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx = s.begin(ctx, method)
	stream, err := s.conn.NewStream(ctx, kind, method, options...)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	return explainedStream{stream, func(err error) error { return s.explain(ctx, err) }}, nil
}

// begin gives the service a moment to be there, and returns the context for a call. The caller's
// context must end when its request does.
func (s *Service) begin(ctx context.Context, method string) context.Context {
	if slices.Contains(openEnded, method) {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		forget := context.AfterFunc(s.serving, func() { cancel(rpc.ErrStopping) })
		context.AfterFunc(ctx, func() { forget() })
	}
	if s.conn.GetState() != connectivity.Ready {
		s.awaitConnection(ctx)
	}
	return ctx
}

func (s *Service) awaitConnection(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.conn.ResetConnectBackoff()
	for {
		s.conn.Connect()
		if state := s.conn.GetState(); state == connectivity.Ready || !s.conn.WaitForStateChange(ctx, state) {
			return
		}
	}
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
