package workers

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

var (
	errNoHello  = status.Error(codes.InvalidArgument, "a stream must have one Hello, as its first message")
	errReplaced = status.Error(codes.Aborted, "this worker's id has a later stream; give each process an id of its own, and count `connection` up")
	errSilent   = status.Error(codes.Unavailable, "the worker sent no heartbeat in time (workers.heartbeat_timeout)")
)

// Work serves one stream of a worker.
func (h *Hub) Work(stream workerv1.WorkerService_WorkServer) error {
	hello, err := h.awaitHello(stream)
	if err != nil {
		return err
	}
	s := newSession(stream.Context(), auth.Caller(stream.Context()).Tenant, hello)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer s.end(nil)
	s.post(&workerv1.WorkResponse{Message: &workerv1.WorkResponse_Welcome{Welcome: &workerv1.Welcome{HeartbeatInterval: durationpb.New(h.heartbeatInterval())}}})
	if !h.join(s) {
		return errReplaced
	}
	defer context.AfterFunc(h.Serving, s.stopTaking)()

	// These two may be blocked on the stream until this call has returned, so it cannot wait for them.
	go func() { s.end(h.receive(s, stream)) }()
	go func() { s.end(send(s, stream)) }()
	tasks.Go(func() {
		h.KeepRunning(s.taking, "queue "+s.queue, func(ctx context.Context) error { return h.feed(ctx, s) })
	})
	tasks.Go(func() { h.adopt(s, slices.Concat(hello.GetRunning(), hello.GetFinished())) })

	if err = h.awaitEnd(s); err == nil {
		h.forget(s)
	} else {
		time.AfterFunc(h.HeartbeatTimeout-time.Since(s.lastHeard()), func() { h.forget(s) })
	}
	return err
}

func (h *Hub) awaitHello(stream workerv1.WorkerService_WorkServer) (*workerv1.Hello, error) {
	var first *workerv1.WorkRequest
	received := make(chan error, 1)
	go func() {
		var err error
		first, err = stream.Recv()
		received <- err
	}()
	select {
	case <-h.Serving.Done():
		return nil, rpc.ErrStopping
	case <-time.After(h.HeartbeatTimeout):
		return nil, errSilent
	case err := <-received:
		if errors.Is(err, io.EOF) || err == nil && first.GetHello() == nil {
			return nil, errNoHello
		}
		return first.GetHello(), err
	}
}

// awaitEnd returns nil when the worker has drained, and otherwise why its stream is over.
func (h *Hub) awaitEnd(s *session) error {
	silence, stopped := time.NewTimer(h.HeartbeatTimeout), s.taking.Done()
	defer silence.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-h.Draining.Done():
			return rpc.ErrStopping
		case <-silence.C:
			left := h.HeartbeatTimeout - time.Since(s.lastHeard())
			if left <= 0 {
				h.Log.Warn("a worker has fallen silent", "tenant", s.worker.Tenant, "queue", s.queue, "worker", s.name)
				return errSilent
			}
			silence.Reset(left)
		case <-stopped:
			stopped = nil
		case <-s.settled:
		}
		switch idle, draining := s.idle(); {
		case idle && draining:
			return nil
		case idle && h.Serving.Err() != nil:
			return rpc.ErrStopping
		}
	}
}

func (h *Hub) receive(s *session, stream workerv1.WorkerService_WorkServer) error {
	results := assembler{limit: h.ResultLimit}
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return status.Error(codes.Aborted, "the worker closed its side of the stream; to stop, send Drain and wait for the stream's end")
		}
		if err != nil {
			return err
		}
		s.hear()
		switch message := request.GetMessage().(type) {
		case *workerv1.WorkRequest_Hello:
			return errNoHello
		case *workerv1.WorkRequest_Drain:
			s.drain()
		case *workerv1.WorkRequest_Result:
			result, whole, err := results.add(message.Result)
			if err != nil {
				return err
			}
			if !whole {
				continue
			}
			if result, err = h.withFiles(s, result, message.Result.GetAttachments()); err != nil {
				return err
			}
			s.finish(message.Result.GetId(), result)
		}
	}
}

func send(s *session, stream workerv1.WorkerService_WorkServer) error {
	for {
		select {
		case <-s.ctx.Done():
			return nil
		case <-s.posted:
		}
		for _, message := range s.takeOutbox() {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
	}
}
