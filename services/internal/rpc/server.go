// Package rpc sets up the gRPC servers and connections of every service in one way.
package rpc

import (
	"context"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/replica"
)

// Unlimited is the message size for private calls, which the limits on their parts bound.
const Unlimited = math.MaxInt32

// NewServer returns a server that checks each call's token, validates its requests, logs it, and
// turns its error into a status.
func NewServer(gate *access.Gate, replicaID string, log *slog.Logger, options ...grpc.ServerOption) *grpc.Server {
	calls := interceptor{gate, log}
	return grpc.NewServer(append([]grpc.ServerOption{
		// The tap runs before a request is read, so a caller with no token cannot make us buffer one.
		grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
			if err := replica.Check(call.Header, replicaID); err != nil {
				return ctx, err
			}
			return recognize(ctx, gate, call.FullMethodName, call.Header)
		}),
		grpc.UnaryInterceptor(calls.unary),
		grpc.StreamInterceptor(calls.stream),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
		// To size a window by itself, gRPC would answer each message with a ping.
		grpc.StaticStreamWindowSize(1 << 20),
		grpc.StaticConnWindowSize(16 << 20),
		// These keep the stacks that they have grown. A call that finds none free gets a goroutine as usual.
		grpc.NumStreamWorkers(16),
	}, options...)...)
}

type interceptor struct {
	gate *access.Gate
	log  *slog.Logger
}

func (i interceptor) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	defer i.finish(ctx, info.FullMethod, time.Now(), &err)
	call, err := admit(ctx, i.gate, info.FullMethod)
	if err != nil {
		return nil, err
	}
	if err = call.check(request); err == nil {
		reply, err = handle(call.ctx, request)
	}
	return reply, call.end(err)
}

func (i interceptor) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer i.finish(stream.Context(), info.FullMethod, time.Now(), &err)
	call, err := admit(stream.Context(), i.gate, info.FullMethod)
	if err != nil {
		return err
	}
	return call.end(handle(server, admittedStream{stream, call}))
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
