package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/apijson"
)

// keepAliveInterval is well under the idle time after which proxies usually drop a connection.
const keepAliveInterval = 15 * time.Second

// events turns a watch into server-sent events.
type events struct {
	client eventv1.EventServiceClient
}

func (e events) stream(w http.ResponseWriter, r *http.Request, path map[string]string) {
	watch, err := e.open(r, path["run_id"])
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	if err := relay(r.Context(), w, watch, keepAliveInterval); err != nil {
		_, _ = fmt.Fprintf(w, "event: error\ndata: %s\n\n", errorJSON(err))
		_ = http.NewResponseController(w).Flush()
		abort()
	}
}

// open returns once the watch is known to be accepted.
func (e events) open(r *http.Request, run string) (eventv1.EventService_WatchRunClient, error) {
	request := &eventv1.WatchRunRequest{}
	if err := (queryParser{}).Parse(request, r.URL.Query(), &utilities.DoubleArray{}); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	request.RunId = run
	// The header wins, because a browser that reconnects repeats the URL that it began with.
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		var err error
		if request.AfterSeq, err = strconv.ParseInt(id, 10, 64); err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "Last-Event-ID must be an event's number, not %.100q", id)
		}
	}
	watch, err := e.client.WatchRun(r.Context(), request)
	if err != nil {
		return nil, err
	}
	if header, _ := watch.Header(); header == nil {
		if _, err := watch.Recv(); !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return watch, nil
}

// relay is never quiet for longer than it is told, and returns nil after the run's last event.
func relay(ctx context.Context, w http.ResponseWriter, watch eventv1.EventService_WatchRunClient, quiet time.Duration) error {
	frames := make(chan []byte, 16)
	var failure error
	go func() {
		defer close(frames)
		failure = receive(ctx, watch, frames)
	}()

	keepAlive := time.NewTicker(quiet)
	defer keepAlive.Stop()
	for connection := http.NewResponseController(w); ; {
		if len(frames) == 0 {
			if err := connection.Flush(); err != nil {
				return err
			}
		}
		frame, open := []byte(": keep-alive\n\n"), true
		select {
		case frame, open = <-frames:
		case <-keepAlive.C:
		}
		if !open {
			return failure
		}
		if _, err := w.Write(frame); err != nil {
			return err
		}
	}
}

func receive(ctx context.Context, watch eventv1.EventService_WatchRunClient, frames chan<- []byte) error {
	for {
		message, err := watch.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		frame, err := frameOf(message.GetEvent())
		if err != nil {
			return err
		}
		select {
		case frames <- frame:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func frameOf(event *eventv1.Event) ([]byte, error) {
	data, err := apijson.Marshal(event)
	if err != nil {
		return nil, err
	}
	var frame []byte
	if event.GetSeq() > 0 {
		frame = fmt.Appendf(frame, "id: %d\n", event.GetSeq())
	}
	return fmt.Appendf(frame, "event: %s\ndata: %s\n\n", event.GetType(), data), nil
}
