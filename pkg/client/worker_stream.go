package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
)

// stayConnected serves one stream after another, and returns nil once the worker has drained.
func (w *worker) stayConnected(life context.Context) error {
	accepted, warned := false, false
	return persist(life, func() error {
		for {
			welcomed, err := w.serve(life)
			if welcomed {
				accepted, warned = true, false
			}
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case life.Err() != nil, !w.mayPass(err, accepted):
				return err
			case welcomed:
				// The stream may have lost a call, which only the next can tell the server.
				time.Sleep(shortestPause)
				continue
			case w.drained():
				return nil
			case !warned:
				warned = true
				w.log.Warn("the worker cannot reach the server, and keeps trying", "error", err)
			}
			return status.Error(codes.Unavailable, err.Error())
		}
	})
}

// mayPass tells an outage from a refusal. Proxies end long streams with many codes, but before the
// server has once accepted the worker, those are more likely to mean a mistake.
func (w *worker) mayPass(err error, accepted bool) bool {
	switch status.Code(err) {
	case codes.Unavailable:
		return true
	case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.Aborted:
		return false
	default:
		return askedWait(err) > 0 || accepted && w.conn.GetState() != connectivity.Shutdown
	}
}

// serve returns why a stream ended, once nothing uses it any more.
func (w *worker) serve(life context.Context) (welcomed bool, err error) {
	ctx, cancel := context.WithCancel(life)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	stream, err := workerv1.NewWorkerServiceClient(w.conn).Work(ctx)
	if err != nil {
		return false, err
	}
	// The first tick comes only once Welcome has set the interval.
	heartbeats := time.NewTicker(time.Hour)
	heartbeats.Stop()
	defer heartbeats.Stop()
	w.greet()
	sending.Go(func() { w.send(ctx, stream, heartbeats.C) })
	for {
		response, err := stream.Recv()
		if err != nil {
			return welcomed, err
		}
		switch message := response.GetMessage().(type) {
		case *workerv1.WorkResponse_Welcome:
			welcomed = true
			heartbeats.Reset(max(message.Welcome.GetHeartbeatInterval().AsDuration(), shortestPause))
			w.log.Info("the worker is connected")
		case *workerv1.WorkResponse_Call:
			w.start(life, message.Call)
		case *workerv1.WorkResponse_Release:
			w.release(message.Release.GetId())
		}
	}
}

// send stops at its first failure, whose cause the stream's reader gets.
func (w *worker) send(ctx context.Context, stream workerv1.WorkerService_WorkClient, heartbeats <-chan time.Time) {
	for {
		var messages []*workerv1.WorkRequest
		select {
		case <-ctx.Done():
			return
		case <-heartbeats:
			messages = append(messages, &workerv1.WorkRequest{Message: &workerv1.WorkRequest_Heartbeat{Heartbeat: &workerv1.Heartbeat{}}})
		case <-w.posted:
			messages = w.takeOutbox()
		}
		for _, message := range messages {
			if stream.Send(message) != nil {
				return
			}
		}
	}
}
