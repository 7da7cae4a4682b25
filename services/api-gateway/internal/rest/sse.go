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
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/internal/apijson"
)

// keepAliveInterval is well under the idle time after which proxies usually drop a connection.
const keepAliveInterval = 15 * time.Second

// frame is one server-sent event. With no data it only moves the id from which a browser resumes.
type frame struct {
	id, name string
	data     proto.Message
}

// numbered returns a frame's id, of which 0 is none.
func numbered(id int64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatInt(id, 10)
}

// source returns the next frame, or io.EOF after the last.
type source func() (frame, error)

// parseWatch fills a request from the query, and the field that it resumes by from Last-Event-ID. The
// header wins, because a browser that reconnects repeats the URL that it began with.
func parseWatch(r *http.Request, request proto.Message, cursor *int64) (err error) {
	if err := parseQuery(r, request); err != nil {
		return err
	}
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		if *cursor, err = strconv.ParseInt(id, 10, 64); err != nil {
			return status.Errorf(codes.InvalidArgument, "Last-Event-ID must be an event's number, not %.100q", id)
		}
	}
	return nil
}

func parseQuery(r *http.Request, request proto.Message) error {
	if err := (queryParser{}).Parse(request, r.URL.Query(), &utilities.DoubleArray{}); err != nil {
		return invalid(err)
	}
	return nil
}

func serveEvents(w http.ResponseWriter, r *http.Request, next source) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	if err := relay(r.Context(), w, next, keepAliveInterval); err != nil {
		_, _ = fmt.Fprintf(w, "event: error\ndata: %s\n\n", errorJSON(err))
		_ = http.NewResponseController(w).Flush()
		abort()
	}
}

// relay is never quiet for longer than it is told, and returns nil after the last frame.
func relay(ctx context.Context, w http.ResponseWriter, next source, quiet time.Duration) error {
	texts := make(chan []byte, 16)
	var failure error
	go func() {
		defer close(texts)
		failure = receive(ctx, next, texts)
	}()

	keepAlive := time.NewTicker(quiet)
	defer keepAlive.Stop()
	for connection := http.NewResponseController(w); ; {
		if len(texts) == 0 {
			if err := connection.Flush(); err != nil {
				return err
			}
		}
		text, open := []byte(": keep-alive\n\n"), true
		select {
		case text, open = <-texts:
		case <-keepAlive.C:
		}
		if !open {
			return failure
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
}

func receive(ctx context.Context, next source, texts chan<- []byte) error {
	for {
		f, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text, err := f.text()
		if err != nil {
			return err
		}
		select {
		case texts <- text:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f frame) text() ([]byte, error) {
	var text []byte
	if f.id != "" {
		text = fmt.Appendf(text, "id: %s\n", f.id)
	}
	if f.data == nil {
		return append(text, '\n'), nil
	}
	data, err := apijson.Marshal(f.data)
	return fmt.Appendf(text, "event: %s\ndata: %s\n\n", f.name, data), err
}
