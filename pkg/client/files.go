package client

import (
	"context"
	"errors"
	"io"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
)

const uploadChunk = 256 << 10

// Upload streams content to the server, and stores it under a name that has no folder in it. The
// server infers the media type. If reading content fails, nothing is stored.
func (c *Client) Upload(ctx context.Context, name string, content io.Reader) (*corev1.File, error) {
	// Closing the stream would store the part sent so far as a whole file; cancelling does not.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.files.UploadFile(ctx)
	if err != nil {
		return nil, err
	}
	for request := (&filev1.UploadFileRequest{Name: name}); ; request = new(filev1.UploadFileRequest) {
		chunk, err := io.ReadAll(io.LimitReader(content, uploadChunk))
		if err != nil {
			return nil, err
		}
		request.Data = chunk
		// Send answers io.EOF when the server has refused, and CloseAndRecv then says why.
		switch err := stream.Send(request); {
		case errors.Is(err, io.EOF), err == nil && len(chunk) < uploadChunk:
			reply, err := stream.CloseAndRecv()
			return reply.GetFile(), err
		case err != nil:
			return nil, err
		}
	}
}

// Download streams a file's content to w, and returns its description.
func (c *Client) Download(ctx context.Context, fileID string, w io.Writer) (*corev1.File, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.files.DownloadFile(ctx, &filev1.DownloadFileRequest{Id: fileID})
	if err != nil {
		return nil, err
	}
	var file *corev1.File
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err != nil {
			return nil, err
		}
		if file == nil {
			file = reply.GetFile()
		}
		if _, err := w.Write(reply.GetData()); err != nil {
			return nil, err
		}
	}
}
