package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

// Files yields the files that a run and the runs below it make, each once, and ends after they have.
// It leaves out what was only attached or read, and results that were saved for their size. Names may
// repeat. An error ends the sequence.
func (c *Client) Files(ctx context.Context, runID string) iter.Seq2[*corev1.File, error] {
	return func(yield func(*corev1.File, error) bool) {
		// A `delegate` call hands on its sub-agent's files.
		seen := map[[2]string]bool{}
		c.filesOf(ctx, runID, func(file *corev1.File, err error) bool {
			key := [2]string{file.GetId(), file.GetName()}
			if seen[key] {
				return true
			}
			seen[key] = true
			return yield(file, err)
		})
	}
}

// filesOf reports whether the caller wants more.
func (c *Client) filesOf(ctx context.Context, runID string, yield func(*corev1.File, error) bool) bool {
	errands, children := map[string]bool{}, []string(nil)
	// A child of a fork's source counts only if the fork keeps its result. Any other may still be running.
	sourcesChildren := map[string]string{}
	for event, err := range c.Watch(ctx, runID, WatchOptions{Types: []string{"tool.started", "tool.completed", "sandbox.command_completed"}}) {
		if err != nil {
			yield(nil, err)
			return false
		}
		call, started, made := event.GetCall().GetId(), event.GetToolStarted(), event.GetSandboxCommandCompleted().GetAttachments()
		switch completed := event.GetToolCompleted(); {
		case started.GetPurpose() != "":
			errands[call] = true
		case started.GetChildRunId() != "" && event.GetInherited():
			sourcesChildren[call] = started.GetChildRunId()
		case started.GetChildRunId() != "":
			children = append(children, started.GetChildRunId())
		case completed != nil && !errands[call] && completed.GetName() != "read_file":
			made = completed.GetAttachments()
			if child := sourcesChildren[call]; child != "" && event.GetInherited() {
				children = append(children, child)
			}
		}
		if slices.ContainsFunc(made, func(file *corev1.File) bool { return !yield(file, nil) }) {
			return false
		}
	}
	for _, child := range children {
		// A child that was refused, or cancelled before it began, is no run.
		if _, err := c.Get(ctx, child); status.Code(err) != codes.NotFound && !c.filesOf(ctx, child, yield) {
			return false
		}
	}
	return true
}
