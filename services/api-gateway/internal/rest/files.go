package rest

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/httpbody"
)

const (
	chunkSize  = 256 << 10
	binaryType = "application/octet-stream"
)

// files carries files as raw bytes, and never holds one whole.
type files struct {
	client filev1.FileServiceClient
	limit  units.Size
}

func (f files) upload(w http.ResponseWriter, r *http.Request) {
	file, err := f.store(r)
	if err != nil {
		refuse(w, r, err)
		return
	}
	writeMessage(w, file)
}

// store closes its stream only after a whole body. Otherwise the end of the request cancels the
// call, and nothing is kept.
func (f files) store(r *http.Request) (*corev1.File, error) {
	if r.ContentLength > int64(f.limit) {
		return nil, tooLarge(config.TooLarge("the file", "file", f.limit))
	}
	message := &filev1.UploadFileRequest{Name: r.URL.Query().Get("name")}
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType {
	case "multipart/form-data":
		return nil, status.Error(codes.InvalidArgument, "send the file's bytes as the body, not a form: curl --data-binary @FILE")
	case binaryType, "application/x-www-form-urlencoded":
		// Clients send these by default, so they say nothing about the file.
	default:
		message.MimeType = mediaType
	}

	stream, err := f.client.UploadFile(r.Context())
	if err != nil {
		return nil, err
	}
	if err := sendBody(r, func(chunk []byte) error {
		message.Data = chunk
		defer func() { message = &filev1.UploadFileRequest{} }()
		return stream.Send(message)
	}); err != nil {
		return nil, err
	}
	reply, err := stream.CloseAndRecv()
	return reply.GetFile(), err
}

// sendBody passes a body on in chunks, of which there is at least one. When send fails, the stream's
// reply has the reason.
func sendBody(r *http.Request, send func([]byte) error) error {
	for {
		chunk, err := io.ReadAll(io.LimitReader(r.Body, chunkSize))
		if err != nil {
			return invalid(httpbody.Broken(err))
		}
		if send(chunk) != nil || len(chunk) < chunkSize {
			return nil //nolint:nilerr // The caller learns why from the stream.
		}
	}
}

func (f files) download(w http.ResponseWriter, r *http.Request, path map[string]string) {
	stream, err := f.client.DownloadFile(r.Context(), &filev1.DownloadFileRequest{Id: path["id"]})
	if err != nil {
		writeError(w, err)
		return
	}
	first, err := stream.Recv()
	if err != nil {
		writeError(w, err)
		return
	}
	describe(w.Header(), first.GetFile().GetName(), first.GetFile().GetMimeType())
	w.Header().Set("Content-Length", strconv.FormatInt(first.GetFile().GetSize(), 10))
	writeChunks(w, first.GetData(), stream.Recv)
}

// writeChunks holds the latest bytes back until the stream goes on or ends well, because a failure may
// come after the last of them, when Content-Length would already have been met.
func writeChunks[M interface{ GetData() []byte }](w http.ResponseWriter, held []byte, receive func() (M, error)) {
	for {
		next, err := receive()
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended {
			abort()
		}
		if len(next.GetData()) == 0 && !ended {
			continue
		}
		if _, err := w.Write(held); err != nil || ended {
			return
		}
		held = next.GetData()
	}
}

// describe keeps a browser from running what a user or a model wrote as a page of this server.
func describe(header http.Header, name, mimeType string) {
	header.Set("Content-Type", cmp.Or(mimeType, binaryType))
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
}
