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

// recognize turns away strangers, and calls that there is no room for. It runs on the connection's
// goroutine, and so must not wait. The context that it returns has who the caller claims to be.
func recognize(ctx context.Context, gate *access.Gate, method string, header metadata.MD) (context.Context, error) {
	if isHealth(method) {
		return ctx, nil
	}
	token := bearer(header.Get(authorization))
	switch claimed, err := gate.Recognize(token); {
	case !IsPrivate(method) && err == nil:
		return auth.With(ctx, claimed), gate.Enter(ctx, claimed.Tenant, access.RuleOf(method).OpenEnded)
	case !IsPrivate(method) || token == "":
		return ctx, err
	case auth.Equal(token, gate.Keyring.ServiceToken()):
		return ctx, nil
	case err == nil:
		return ctx, status.Error(codes.PermissionDenied, "only the mesh's own services may make this call")
	default:
		return ctx, status.Error(codes.Unauthenticated, "the service token is not valid; give every service the same RUNMESH_SECRET")
	}
}

// admission is a call that has been let in.
type admission struct {
	// ctx has the caller, and ends when its token does.
	ctx  context.Context
	done func()
	gate *access.Gate
	rule access.Rule
	// release gives back the bytes of the latest message. It is nil for a call whose messages are not counted.
	release func()
}

func admit(ctx context.Context, gate *access.Gate, method string) (*admission, error) {
	a, rule := &admission{ctx: ctx, done: func() {}, gate: gate}, access.RuleOf(method)
	if isHealth(method) || IsPrivate(method) {
		return a, nil
	}
	// To refuse one message of a worker's would end all its calls.
	if !rule.OpenEnded {
		a.release = func() {}
	}
	if gate.Keys == nil {
		return a, nil
	}
	caller, err := gate.Admit(ctx, bearer(metadata.ValueFromIncomingContext(ctx, authorization)), rule)
	if err != nil {
		return nil, err
	}
	a.ctx, a.done = gate.While(auth.With(ctx, caller), caller)
	a.rule = rule
	return a, nil
}

// check is for each message of the call.
func (a *admission) check(request any) (err error) {
	message, ok := request.(proto.Message)
	if !ok {
		return nil
	}
	if a.release != nil {
		a.release()
		if a.release, err = a.gate.Hold(a.ctx, auth.Caller(a.ctx).Tenant, int64(proto.Size(message))); err != nil {
			return err
		}
	}
	if a.gate.Keys == nil {
		return protovalidate.Validate(message)
	}
	return cmp.Or(a.gate.CheckRequest(a.ctx, a.rule, message), protovalidate.Validate(message))
}

// end puts a failure down to the end of the caller's token, if that came first.
func (a *admission) end(err error) error {
	defer a.done()
	if cause := context.Cause(a.ctx); err != nil && status.Code(cause) == codes.Unauthenticated {
		return cause
	}
	return err
}

// admittedStream carries nothing more, either way, once its caller's token has ended.
type admittedStream struct {
	grpc.ServerStream
	call *admission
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
