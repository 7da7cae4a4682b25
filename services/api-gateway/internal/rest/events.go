package rest

import (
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
		return frame{event.GetSeq(), event.GetType(), event}, nil
	})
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
