package backend

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runmesh/runmesh/services/internal/rpc"
)

// opaque holds any request without reading it: all its fields are unknown, and so are kept.
type opaque = emptypb.Empty

// Proxy makes a server that has Codec pass every call of the API on to its owner. On the wire each kind of call
// is a two-way stream, so one handler serves them all, and the owner checks the rest.
func (a API) Proxy(server *grpc.Server) {
	proxied := &grpc.ServiceDesc{ServiceName: a.description.ServiceName, Metadata: a.description.Metadata}
	add := func(name string) {
		proxied.Streams = append(proxied.Streams, grpc.StreamDesc{StreamName: name, Handler: a.relay, ClientStreams: true, ServerStreams: true})
	}
	for _, method := range a.description.Methods {
		add(method.MethodName)
	}
	for _, stream := range a.description.Streams {
		add(stream.StreamName)
	}
	server.RegisterService(proxied, nil)
}

func (a API) relay(_ any, caller grpc.ServerStream) error {
	ctx, cancel := context.WithCancelCause(rpc.Forward(caller.Context()))
	defer cancel(nil)
	method, _ := grpc.MethodFromServerStream(caller)
	owner, err := a.Owner.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method, grpc.ForceCodecV2(Codec))
	if err != nil {
		return err
	}
	go func() {
		// Only requests that ended well are closed, or half an upload would be stored as a file.
		if err := pump[opaque](caller, owner); err == nil {
			_ = owner.CloseSend()
		} else if status.Code(err) == codes.ResourceExhausted {
			cancel(err)
		}
	}()

	// A call that fails at once has no header, and its caller can tell by that.
	if header, _ := owner.Header(); header != nil {
		if err := caller.SendHeader(header); err != nil {
			return err
		}
	}
	if err = pump[answer](owner, caller); status.Code(context.Cause(ctx)) == codes.ResourceExhausted {
		return context.Cause(ctx)
	}
	return err
}

// pump copies messages until their sender has no more.
func pump[Message any](from interface{ RecvMsg(any) error }, to interface{ SendMsg(any) error }) error {
	for {
		message := new(Message)
		if err := from.RecvMsg(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(message); err != nil {
			return err
		}
	}
}
