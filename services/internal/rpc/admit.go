package rpc

import (
	"cmp"
	"context"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
)

func isHealth(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

// IsPrivate reports whether a method is for the services alone.
func IsPrivate(method string) bool { return strings.HasPrefix(method, "/runmesh.private.") }

func bearer(header []string) string {
	if scheme, token, _ := strings.Cut(strings.Join(header, ","), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// recognize turns strangers away. It runs on the connection's goroutine, and so must not wait.
func recognize(gate *access.Gate, method string, header metadata.MD) error {
	if isHealth(method) {
		return nil
	}
	token := bearer(header.Get(authorization))
	switch _, err := gate.Recognize(token); {
	case !IsPrivate(method) || token == "":
		return err
	case auth.Equal(token, gate.Keyring.ServiceToken()):
		return nil
	case err == nil:
		return status.Error(codes.PermissionDenied, "only the mesh's own services may make this call")
	default:
		return status.Error(codes.Unauthenticated, "the service token is not valid; give every service the same RUNMESH_SECRET")
	}
}

// admission is a call that has been let in.
type admission struct {
	// ctx has the caller, and ends when its token does.
	ctx  context.Context
	done func()
	gate *access.Gate
	rule access.Rule
}

func admit(ctx context.Context, gate *access.Gate, method string) (admission, error) {
	if gate.Keys == nil || isHealth(method) || IsPrivate(method) {
		return admission{ctx: ctx, done: func() {}, gate: gate}, nil
	}
	rule := access.RuleOf(method)
	caller, err := gate.Admit(ctx, bearer(metadata.ValueFromIncomingContext(ctx, authorization)), rule)
	if err != nil {
		return admission{}, err
	}
	ctx, done := gate.While(auth.With(ctx, caller), caller)
	return admission{ctx, done, gate, rule}, nil
}

// check is for each message of the call.
func (a admission) check(request any) error {
	message, ok := request.(proto.Message)
	if !ok {
		return nil
	}
	return cmp.Or(a.gate.CheckRequest(a.ctx, a.rule, message), protovalidate.Validate(message))
}

// end puts a failure down to the end of the caller's token, if that came first.
func (a admission) end(err error) error {
	defer a.done()
	if cause := context.Cause(a.ctx); err != nil && status.Code(cause) == codes.Unauthenticated {
		return cause
	}
	return err
}

// admittedStream carries nothing more, either way, once its caller's token has ended.
type admittedStream struct {
	grpc.ServerStream
	call admission
}

func (s admittedStream) Context() context.Context { return s.call.ctx }

func (s admittedStream) SendMsg(message any) error {
	if err := s.call.ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	return s.ServerStream.SendMsg(message)
}

func (s admittedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return cmp.Or(status.FromContextError(s.call.ctx.Err()).Err(), s.call.check(message))
}
