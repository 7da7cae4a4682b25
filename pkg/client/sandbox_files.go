package client

import (
	"context"
	"errors"
	"io"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// ReadFile streams a file's content to w.
func (s DirectSandbox) ReadFile(ctx context.Context, path string, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.client.sandboxFiles.ReadSandboxFile(ctx, &sandboxv1.ReadSandboxFileRequest{Id: s.ID, Path: path})
	for err == nil {
		var reply *sandboxv1.ReadSandboxFileResponse
		if reply, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			_, err = w.Write(reply.GetData())
		}
	}
	return err
}

// WriteFile makes or replaces a file, and the folders above it. The file gets all of the content,
// or stays as it was.
func (s DirectSandbox) WriteFile(ctx context.Context, path string, content io.Reader) error {
	// Closing the stream would pass the part sent so far for the whole; cancelling does not.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.client.sandboxFiles.WriteSandboxFile(ctx)
	if err != nil {
		return err
	}
	if err = stream.Send(&sandboxv1.WriteSandboxFileRequest{Id: s.ID, Path: path}); err == nil {
		_, err = io.Copy(chunked(func(chunk []byte) error { return stream.Send(&sandboxv1.WriteSandboxFileRequest{Data: chunk}) }), content)
	}
	// Send answers io.EOF when the server has refused, and CloseAndRecv then says why.
	if err == nil || err == io.EOF { //nolint:errorlint // The content's own error may wrap io.EOF.
		_, err = stream.CloseAndRecv()
	}
	return err
}

// ListFiles returns a folder's entries by name.
func (s DirectSandbox) ListFiles(ctx context.Context, path string) ([]*sandboxv1.FolderEntry, error) {
	reply, err := s.client.sandboxFiles.ListSandboxFiles(ctx, &sandboxv1.ListSandboxFilesRequest{Id: s.ID, Path: path})
	return reply.GetEntries(), err
}

// DeleteFile deletes a file, or a folder and all below it.
func (s DirectSandbox) DeleteFile(ctx context.Context, path string) error {
	_, err := s.client.sandboxFiles.DeleteSandboxFile(ctx, &sandboxv1.DeleteSandboxFileRequest{Id: s.ID, Path: path})
	return err
}
