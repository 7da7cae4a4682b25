package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/direct"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/filetool"
)

// SandboxFiles is the SandboxFileService.
type SandboxFiles struct {
	sandboxv1.UnimplementedSandboxFileServiceServer

	Direct *direct.Sandboxes
	// Limit bounds a file that is written.
	Limit units.Size
}

// ReadSandboxFile implements the SandboxFileService.
func (f *SandboxFiles) ReadSandboxFile(request *sandboxv1.ReadSandboxFileRequest, stream sandboxv1.SandboxFileService_ReadSandboxFileServer) error {
	ctx := stream.Context()
	return f.Direct.UseFiles(ctx, named(ctx, request), func(session *command.Session) error {
		return filetool.Read(ctx, session, request.GetPath(), download{stream})
	})
}

type download struct {
	stream sandboxv1.SandboxFileService_ReadSandboxFileServer
}

func (d download) Write(data []byte) (int, error) {
	return len(data), d.stream.Send(&sandboxv1.ReadSandboxFileResponse{Data: bytes.Clone(data)})
}

// WriteSandboxFile implements the SandboxFileService.
func (f *SandboxFiles) WriteSandboxFile(stream sandboxv1.SandboxFileService_WriteSandboxFileServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	ctx, size := stream.Context(), len(first.GetData())
	content := &upload{rest: first.GetData(), next: func() ([]byte, error) {
		message, err := stream.Recv()
		if size += len(message.GetData()); units.Size(size) > f.Limit {
			err = status.Error(codes.InvalidArgument, config.TooLarge("the file", "file", f.Limit).Error())
		}
		return message.GetData(), err
	}}
	if err := f.Direct.UseFiles(ctx, named(ctx, first), func(session *command.Session) error {
		return filetool.Put(ctx, session, first.GetPath(), content)
	}); err != nil {
		return err
	}
	return stream.SendAndClose(&sandboxv1.WriteSandboxFileResponse{})
}

// ListSandboxFiles implements the SandboxFileService.
func (f *SandboxFiles) ListSandboxFiles(ctx context.Context, request *sandboxv1.ListSandboxFilesRequest) (*sandboxv1.ListSandboxFilesResponse, error) {
	reply := &sandboxv1.ListSandboxFilesResponse{}
	return reply, f.Direct.UseFiles(ctx, named(ctx, request), func(session *command.Session) (err error) {
		reply.Entries, err = filetool.List(ctx, session, cmp.Or(request.GetPath(), driver.Workspace))
		return err
	})
}

// DeleteSandboxFile implements the SandboxFileService.
func (f *SandboxFiles) DeleteSandboxFile(ctx context.Context, request *sandboxv1.DeleteSandboxFileRequest) (*sandboxv1.DeleteSandboxFileResponse, error) {
	return &sandboxv1.DeleteSandboxFileResponse{}, f.Direct.UseFiles(ctx, named(ctx, request), func(session *command.Session) error {
		return filetool.Remove(ctx, session, request.GetPath())
	})
}
