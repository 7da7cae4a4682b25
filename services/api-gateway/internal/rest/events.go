package rest

import (
	"cmp"
	"errors"
	"io"
	"net/http"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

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
	var ready []*eventv1.Event
	serveEvents(w, r, func() (frame, error) {
		for len(ready) == 0 {
			message, err := watch.Recv()
			if err != nil {
				return frame{}, err
			}
			ready = message.GetEvents()
		}
		event := ready[0]
		ready = ready[1:]
		return frame{numbered(event.GetSeq()), event.GetType(), event}, nil
	})
}

func (e events) streamAll(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	request := &eventv1.WatchEventsRequest{}
	if err := parseQuery(r, request); err != nil {
		writeError(w, err)
		return
	}
	request.Cursor = cmp.Or(r.Header.Get("Last-Event-ID"), request.GetCursor())
	watch, err := e.client.WatchEvents(r.Context(), request)
	if err != nil {
		writeError(w, err)
		return
	}
	// The first message comes at once, unless the watch is refused.
	first, err := watch.Recv()
	if err != nil {
		writeError(w, err)
		return
	}
	ready := framesOf(first)
	serveEvents(w, r, func() (frame, error) {
		if len(ready) == 0 {
			message, err := watch.Recv()
			if err != nil {
				return frame{}, err
			}
			ready = framesOf(message)
		}
		next := ready[0]
		ready = ready[1:]
		return next, nil
	})
}

func framesOf(message *eventv1.WatchEventsResponse) (frames []frame) {
	for _, event := range message.GetEvents() {
		frames = append(frames, frame{event.GetCursor(), event.GetType(), event})
	}
	if len(frames) == 0 {
		return []frame{{id: message.GetCursor()}}
	}
	return frames
}

// open returns once the watch is known to be accepted.
func (e events) open(r *http.Request, run string) (eventv1.EventService_WatchRunClient, error) {
	request := &eventv1.WatchRunRequest{}
	if err := parseWatch(r, request, &request.AfterSeq); err != nil {
		return nil, err
	}
	request.RunId = run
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

func (e events) export(w http.ResponseWriter, r *http.Request, path map[string]string) {
	stream, err := e.client.ExportRun(r.Context(), &eventv1.ExportRunRequest{RunId: path["run_id"]})
	if err != nil {
		writeError(w, err)
		return
	}
	first, err := stream.Recv()
	if err != nil {
		writeError(w, err)
		return
	}
	describe(w.Header(), path["run_id"]+".jsonl", "application/jsonl")
	writeChunks(w, first.GetData(), stream.Recv)
}
