// Package rpc sets up the gRPC servers and connections of every service in one way.
package rpc

import (
	"context"
	"log/slog"
	"math"
	"runtime/debug"
	"strings"
	"time"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/internal/auth"
)

// Unlimited is the message size for private calls, which the limits on their parts bound.
const Unlimited = math.MaxInt32

// NewServer returns a server that checks each call's token, validates its requests, logs it, and
// turns its error into a status.
func NewServer(keys *auth.Keyring, log *slog.Logger, options ...grpc.ServerOption) *grpc.Server {
	calls := interceptor{log}
	return grpc.NewServer(append([]grpc.ServerOption{
		// The tap runs before a request is read, so a caller with no token cannot make us buffer one.
		grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
			return authenticate(ctx, keys, call.FullMethodName, call.Header)
		}),
		grpc.UnaryInterceptor(calls.unary),
		grpc.StreamInterceptor(calls.stream),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	}, options...)...)
}

func authenticate(ctx context.Context, keys *auth.Keyring, method string, header metadata.MD) (context.Context, error) {
	if strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return ctx, nil
	}
	scheme, token, _ := strings.Cut(strings.Join(header.Get(authorization), ","), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, status.Error(codes.Unauthenticated, "this call needs the header Authorization: Bearer TOKEN")
	}
	principal, isUser := keys.User(token)
	private := strings.HasPrefix(method, "/runmesh.private.")
	switch {
	case private && auth.Equal(token, keys.ServiceToken()):
		return ctx, nil
	case private && isUser:
		return nil, status.Error(codes.PermissionDenied, "only the mesh's own services may make this call")
	case private:
		return nil, status.Error(codes.Unauthenticated, "the service token is not valid; give every service the same RUNMESH_SECRET")
	case isUser:
		return auth.With(ctx, principal), nil
	default:
		return nil, status.Error(codes.Unauthenticated, "the token is not valid")
	}
}

type interceptor struct {
	log *slog.Logger
}

func (i interceptor) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	defer i.finish(ctx, info.FullMethod, time.Now(), &err)
	if err := validate(request); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (i interceptor) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer i.finish(stream.Context(), info.FullMethod, time.Now(), &err)
	return handle(server, validatingStream{stream})
}

func (i interceptor) finish(ctx context.Context, method string, start time.Time, err *error) {
	if cause := recover(); cause != nil {
		i.log.ErrorContext(ctx, "a call panicked", "method", method, "panic", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "the call hit a bug in runmesh; the server's log has the details")
		return
	}
	*err = toStatus(*err)
	level := slog.LevelDebug
	if code := status.Code(*err); code == codes.Internal || code == codes.DataLoss {
		level = slog.LevelError
	}
	i.log.Log(ctx, level, "call", "method", method, "duration", time.Since(start), "error", *err)
}

type validatingStream struct {
	grpc.ServerStream
}

func (s validatingStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return validate(message)
}

func validate(request any) error {
	if message, ok := request.(proto.Message); ok {
		return protovalidate.Validate(message)
	}
	return nil
}
