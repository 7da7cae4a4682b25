// Package driver is the contract between the broker and a provider of sandboxes. Every driver
// passes the suite in package drivertest.
package driver

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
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

// ID names a sandbox. Each part is safe as one element of a path, and has only a-z, 0-9, _, - and
// the dot.
type ID struct {
	Tenant string
	// Name is its owner's id, with a dot and a suffix for all but the owner's first sandbox.
	Name string
}

// Owner returns the id of the run, or of the sandbox for direct use, that the sandbox belongs to.
func (id ID) Owner() string {
	owner, _, _ := strings.Cut(id.Name, ".")
	return owner
}

// Spec is what a sandbox is started with. A driver enforces all of it, or does not start the sandbox.
type Spec struct {
	Limits Limits
	// Image is its root file system. Empty means the driver's own. Only Create reads it.
	Image string
	// From is the State of the files that it starts with, which lie over Image. Only Create reads it.
	From string
	// Network is for a driver whose sandboxes are not Enclosed. Nil means that the workflow has no
	// policy, which a driver that isolates takes as deny-all.
	Network *Network
	// Desktop asks for an image that has a screen, where Image is empty.
	Desktop bool
}

// Capabilities says what a driver enforces.
type Capabilities struct {
	// Isolated means that commands reach neither the host's files, processes and network nor
	// another sandbox's, cannot change the attachments, and cannot hide from being killed.
	Isolated bool
	// Enclosed means that its sandboxes are Enclosed, so that the broker enforces their network policy.
	Enclosed bool
	// Checkpoints means that its sandboxes are Savers whose Save disturbs no process and stores little
	// more than what changed, so that it can follow every command.
	Checkpoints bool
	// SlowStart means that a start takes long enough to be worth a minute of idling.
	SlowStart bool
}

// Driver makes sandboxes. Its caller has at most one Sandbox running for an ID at a time.
type Driver interface {
	Capabilities() Capabilities
	// Create starts a new sandbox.
	Create(ctx context.Context, id ID, spec Spec) (Sandbox, error)
	// Connect starts a stopped sandbox again with its files, or returns ErrNotFound.
	Connect(ctx context.Context, id ID, spec Spec) (Sandbox, error)
	// Destroy deletes a sandbox that is stopped, or that an earlier broker left. It succeeds when there is none.
	Destroy(ctx context.Context, id ID) error
	// List returns this mesh's sandboxes that exist, running or not, and no others.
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
