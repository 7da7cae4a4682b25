package backend

import (
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/runmesh/runmesh/services/internal/replica"
)

func aboutSandbox(method string) bool {
	return strings.HasPrefix(method, "/runmesh.sandbox.v1.")
}

// holderOf returns the broker of the sandbox that a request names in its id, if any. The request may be opaque.
func holderOf(method string, request any) string {
	message, ok := request.(proto.Message)
	if !ok || !aboutSandbox(method) {
		return ""
	}
	if _, unread := message.(*opaque); unread {
		found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
		described, known := found.(protoreflect.MethodDescriptor)
		if !known {
			return ""
		}
		encoded := message.ProtoReflect().GetUnknown()
		message = dynamicpb.NewMessage(described.Input())
		_ = proto.Unmarshal(encoded, message)
	}
	if field := message.ProtoReflect().Descriptor().Fields().ByName("id"); field != nil {
		return replica.HolderOf(message.ProtoReflect().Get(field).String())
	}
	return ""
}

// lateStream is opened by its first message, or by the end of them.
type lateStream struct {
	ctx     context.Context
	open    func(first any) (grpc.ClientStream, error)
	opening sync.Once
	// opened is closed once stream or err is set.
	opened chan struct{}
	stream grpc.ClientStream
	err    error
	sent   atomic.Bool
}

func newLateStream(ctx context.Context, open func(any) (grpc.ClientStream, error)) *lateStream {
	return &lateStream{ctx: ctx, open: open, opened: make(chan struct{})}
}

func (s *lateStream) openWith(first any) bool {
	s.opening.Do(func() {
		s.stream, s.err = s.open(first)
		close(s.opened)
	})
	return s.err == nil
}

func (s *lateStream) await() error {
	select {
	case <-s.opened:
		return s.err
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

// SendMsg leaves a failure for RecvMsg to tell. It takes a first message without a word, because generated
// clients give up on any error from that.
func (s *lateStream) SendMsg(message any) error {
	if s.openWith(message) {
		return s.stream.SendMsg(message)
	} else if s.sent.CompareAndSwap(false, true) {
		return nil
	}
	return io.EOF
}

func (s *lateStream) CloseSend() error {
	if !s.openWith(nil) {
		return nil
	}
	return s.stream.CloseSend()
}

func (s *lateStream) RecvMsg(message any) error {
	if err := s.await(); err != nil {
		return err
	}
	return s.stream.RecvMsg(message)
}

func (s *lateStream) Header() (metadata.MD, error) {
	if err := s.await(); err != nil {
		return nil, err
	}
	return s.stream.Header()
}

func (s *lateStream) Trailer() metadata.MD {
	if s.await() != nil {
		return nil
	}
	return s.stream.Trailer()
}

func (s *lateStream) Context() context.Context { return s.ctx }
