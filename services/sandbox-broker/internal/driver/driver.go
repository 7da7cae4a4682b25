// Package driver is the contract between the broker and a provider of sandboxes. Every driver
// passes the suite in package drivertest.
package driver

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// The folders of every sandbox, as file calls name them.
const (
	// Workspace is where commands start.
	Workspace = "/workspace"
	// Attachments is written by file calls, and read by commands as $RUNMESH_FILES.
	Attachments = "/mnt/files"
)

var (
	// ErrNotFound means that a driver has no files for a sandbox.
	ErrNotFound = errors.New("the sandbox does not exist")
	// ErrStopped means that a sandbox stopped or died, so that the outcome of a call is unknown.
	ErrStopped = errors.New("the sandbox has stopped")
	// ErrTimeout means that a command was killed at its time-out.
	ErrTimeout = errors.New("the command ran out of time")
)

// ID names a sandbox. Each part is safe as one element of a path.
type ID struct {
	Tenant string
	Name   string
}

// Spec is what a sandbox is started with. A driver enforces all of it, or does not start the sandbox.
type Spec struct {
	Limits Limits
}

// Capabilities says what a driver enforces.
type Capabilities struct {
	// Isolated means that commands reach neither the host's files, processes and network nor
	// another sandbox's, cannot change the attachments, and cannot hide from being killed.
	Isolated bool
}

// Driver makes sandboxes. Its caller has at most one Sandbox running for an ID at a time.
type Driver interface {
	Capabilities() Capabilities
	// Create starts a new sandbox.
	Create(ctx context.Context, id ID, spec Spec) (Sandbox, error)
	// Connect starts a stopped sandbox again with its files, or returns ErrNotFound.
	Connect(ctx context.Context, id ID, spec Spec) (Sandbox, error)
	// Destroy deletes a stopped sandbox. It succeeds when there is none.
	Destroy(ctx context.Context, id ID) error
	// List returns the sandboxes that exist, running or not.
	List(ctx context.Context) ([]ID, error)
	// CheckRoom returns ENOSPC if the sandboxes' disk is full, or would be with extra bytes more.
	CheckRoom(extra int64) error
}

// Sandbox is a running sandbox. It is safe for concurrent use. The paths of its file calls are
// absolute, and no link leads one out of the sandbox.
type Sandbox interface {
	// Exec runs a command until its script exits, and leaves its background processes running.
	// When the time-out passes, ctx ends or a writer fails, it kills the command with its
	// descendants and returns that cause. A command that fails at one of the sandbox's Limits gives an
	// ExhaustedError.
	Exec(ctx context.Context, command Command) (Exit, error)

	// WriteFile makes or replaces a file, and the folders above it. Even across a crash, the file
	// has all of the content or is as it was.
	WriteFile(ctx context.Context, path string, content io.Reader) error
	// ReadFile opens a regular file.
	ReadFile(ctx context.Context, path string) (io.ReadCloser, error)
	// ListFiles returns the regular files at any depth below a folder, in order.
	ListFiles(ctx context.Context, dir string) ([]File, error)
	// RemoveAll deletes a path and all below it, whatever their modes.
	RemoveAll(ctx context.Context, path string) error
	// Sync makes every change since a moment survive power loss. The zero time means all changes.
	Sync(ctx context.Context, since time.Time) error

	// Listen opens a TCP socket on a free port of the commands' loopback, and returns it for
	// net.FileListener. The caller closes it, even if the sandbox stops first. It is a file because
	// a native sandbox's PID 1 imports this package, and would start later if that imported net.
	Listen(ctx context.Context) (*os.File, error)

	// Busy reports whether any process that a command left in the background is still running.
	Busy(ctx context.Context) (bool, error)
	// Stop kills the sandbox's processes and keeps its files. It may be called again.
	Stop()
	// Stopped reports whether the sandbox was stopped or has died.
	Stopped() bool
}

// File is an entry of ListFiles.
type File struct {
	// Path starts from the folder that was listed.
	Path string
	Size int64
}
