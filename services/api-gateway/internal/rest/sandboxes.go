package rest

import (
	"errors"
	"io"
	"net/http"
	"path"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
)

// sandboxes has the routes of sandboxes whose bodies are streams or raw bytes.
type sandboxes struct {
	processes sandboxv1.ProcessServiceClient
	files     sandboxv1.SandboxFileServiceClient
	desktops  sandboxv1.DesktopServiceClient
	limit     units.Size
}

func (s sandboxes) exec(w http.ResponseWriter, r *http.Request, route map[string]string) {
	request := &sandboxv1.ExecProcessRequest{Id: route["id"], Command: &sandboxv1.Command{}}
	if err := (marshaler{}).NewDecoder(r.Body).Decode(request.GetCommand()); err != nil {
		writeError(w, invalid(err))
		return
	}
	stream, err := s.processes.ExecProcess(r.Context(), request)
	if err != nil {
		writeError(w, err)
		return
	}
	serveProcess(w, r, stream.Recv)
}

func (s sandboxes) watch(w http.ResponseWriter, r *http.Request, route map[string]string) {
	request := &sandboxv1.WatchProcessRequest{}
	if err := parseWatch(r, request, &request.Offset); err != nil {
		writeError(w, err)
		return
	}
	request.Id, request.ProcessId = route["id"], route["process_id"]
	stream, err := s.processes.WatchProcess(r.Context(), request)
	if err != nil {
		writeError(w, err)
		return
	}
	serveProcess(w, r, stream.Recv)
}

// serveProcess sends its headers only once the first event shows that the call was accepted.
func serveProcess[M interface {
	GetEvent() *sandboxv1.ProcessEvent
}](w http.ResponseWriter, r *http.Request, receive func() (M, error)) {
	first, err := receive()
	if err != nil {
		writeError(w, err)
		return
	}
	held := first.GetEvent()
	serveEvents(w, r, func() (frame, error) {
		event := held
		if held = nil; event == nil {
			message, err := receive()
			if err != nil {
				return frame{}, err
			}
			event = message.GetEvent()
		}
		name, fields := "message", event.ProtoReflect()
		if kind := fields.WhichOneof(fields.Descriptor().Oneofs().ByName("kind")); kind != nil {
			name = string(kind.Name())
		}
		return frame{numbered(event.GetOffset()), name, event}, nil
	})
}

func (s sandboxes) read(w http.ResponseWriter, r *http.Request, route map[string]string) {
	name := r.URL.Query().Get("path")
	stream, err := s.files.ReadSandboxFile(r.Context(), &sandboxv1.ReadSandboxFileRequest{Id: route["id"], Path: name})
	var first *sandboxv1.ReadSandboxFileResponse
	if err == nil {
		first, err = stream.Recv()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		writeError(w, err)
		return
	}
	if describe(w.Header(), path.Base(name), ""); err == nil {
		writeChunks(w, first.GetData(), stream.Recv)
	}
}

func (s sandboxes) write(w http.ResponseWriter, r *http.Request) {
	reply, err := s.store(r)
	if err != nil {
		refuse(w, r, err)
		return
	}
	writeMessage(w, reply)
}

func (s sandboxes) store(r *http.Request) (*sandboxv1.WriteSandboxFileResponse, error) {
	if r.ContentLength > int64(s.limit) {
		return nil, tooLarge(config.TooLarge("the file", "file", s.limit))
	}
	stream, err := s.files.WriteSandboxFile(r.Context())
	if err != nil {
		return nil, err
	}
	// A refusal of the first message shows in the reply too.
	_ = stream.Send(&sandboxv1.WriteSandboxFileRequest{Id: r.PathValue("id"), Path: r.URL.Query().Get("path")})
	if err := sendBody(r, func(chunk []byte) error { return stream.Send(&sandboxv1.WriteSandboxFileRequest{Data: chunk}) }); err != nil {
		return nil, err
	}
	return stream.CloseAndRecv()
}

func (s sandboxes) screenshot(w http.ResponseWriter, r *http.Request, route map[string]string) {
	reply, err := s.desktops.TakeScreenshot(r.Context(), &sandboxv1.TakeScreenshotRequest{Id: route["id"]})
	if err != nil {
		writeError(w, err)
		return
	}
	describe(w.Header(), "screenshot.png", "image/png")
	_, _ = w.Write(reply.GetPng())
}
