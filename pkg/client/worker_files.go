package client

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
)

var errNoWorker = errors.New("only a ToolCall that Client.Work gave to a handler has files and a sandbox")

// Attachment is a stored file in the form that workflows give it. One in a handler's result can be
// given to an agent's `attachments`, and one in its arguments can be downloaded.
type Attachment struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	MimeType string `json:"mimeType"`
	Size     int64  `json:"size"`
}

// heldCall is what the copies of a ToolCall share.
type heldCall struct {
	worker *worker
	id     string

	mu       sync.Mutex
	attached []string
}

// Files lists the files in the run's /mnt/files, and tries again while the server is unavailable.
func (c ToolCall) Files(ctx context.Context) ([]Attachment, error) {
	if c.held == nil {
		return nil, errNoWorker
	}
	var reply *workerv1.ListRunFilesResponse
	err := persist(ctx, func() (err error) {
		reply, err = c.held.worker.queues.ListRunFiles(ctx, &workerv1.ListRunFilesRequest{Call: c.held.reference()})
		return err
	})
	return attachmentsOf(reply.GetFiles()...), err
}

// Download streams a file's content to w.
func (c ToolCall) Download(ctx context.Context, file Attachment, w io.Writer) error {
	if c.held == nil {
		return errNoWorker
	}
	_, err := c.held.worker.Download(ctx, file.ID, w)
	return err
}

// Attach stores a file, as [Client.Upload] does, that comes with the call's result if the handler
// succeeds. An agent has it among its `attachments`, and its model is shown an image or a PDF.
func (c ToolCall) Attach(ctx context.Context, name string, content io.Reader) (Attachment, error) {
	if c.held == nil {
		return Attachment{}, errNoWorker
	}
	file, err := c.held.worker.Upload(ctx, name, content)
	if err != nil {
		return Attachment{}, err
	}
	return c.held.attach(file)[0], nil
}

func (h *heldCall) reference() *workerv1.HeldCall {
	return &workerv1.HeldCall{Id: h.id, WorkerId: h.worker.id}
}

func (h *heldCall) attach(files ...*corev1.File) []Attachment {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, file := range files {
		h.attached = append(h.attached, file.GetId())
	}
	return attachmentsOf(files...)
}

func (h *heldCall) attachments() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.attached)
}

func attachmentsOf(files ...*corev1.File) []Attachment {
	attachments := make([]Attachment, len(files))
	for i, file := range files {
		attachments[i] = Attachment{file.GetId(), file.GetName(), file.GetMimeType(), file.GetSize()}
	}
	return attachments
}
