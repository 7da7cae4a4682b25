package api

import (
	"context"
	"errors"
	"io"

	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// pieceSize is the most that one message of a download holds.
const pieceSize = 256 << 10

// Files is the FileService.
type Files struct {
	filev1.UnimplementedFileServiceServer

	Store *files.Store
	// Room refuses uploads when the disk is nearly full. What is left is for runs that have started.
	Room func() error
}

// UploadFile implements the FileService.
func (f *Files) UploadFile(stream filev1.FileService_UploadFileServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	ctx := stream.Context()
	content := &upload{rest: first.GetData(), next: func() ([]byte, error) {
		if err := f.Room(); err != nil {
			return nil, err
		}
		message, err := stream.Recv()
		return message.GetData(), err
	}}
	file, err := f.Store.Put(ctx, auth.Caller(ctx).Tenant, first.GetName(), first.GetMimeType(), content)
	if err != nil {
		return toStatus(err)
	}
	return stream.SendAndClose(&filev1.UploadFileResponse{File: file})
}

// upload reads the bytes of a stream's messages.
type upload struct {
	rest []byte
	next func() ([]byte, error)
}

func (u *upload) Read(buffer []byte) (int, error) {
	for len(u.rest) == 0 {
		next, err := u.next()
		if err != nil {
			return 0, err
		}
		u.rest = next
	}
	n := copy(buffer, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}

// DownloadFile implements the FileService.
func (f *Files) DownloadFile(request *filev1.DownloadFileRequest, stream filev1.FileService_DownloadFileServer) error {
	ctx := stream.Context()
	file, content, err := f.Store.Get(ctx, auth.Caller(ctx).Tenant, request.GetId())
	if err != nil {
		return toStatus(err)
	}
	next := &filev1.DownloadFileResponse{File: file}
	for left := file.GetSize(); left > 0 || next.GetFile() != nil; next = new(filev1.DownloadFileResponse) {
		next.Data = make([]byte, min(left, pieceSize))
		if _, err := io.ReadFull(content, next.Data); err != nil {
			return err
		}
		left -= int64(len(next.Data))
		if err := stream.Send(next); err != nil {
			return err
		}
	}
	return nil
}

// GetFile implements the FileService.
func (f *Files) GetFile(ctx context.Context, request *filev1.GetFileRequest) (*filev1.GetFileResponse, error) {
	file, _, err := f.Store.Get(ctx, auth.Caller(ctx).Tenant, request.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	return &filev1.GetFileResponse{File: file}, nil
}
