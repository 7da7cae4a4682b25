// Package hosted is the driver for sandboxes that a vendor runs. Each vendor is a Provider.
package hosted

import (
	"context"
	"io"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// The tags that mark a sandbox as ours at its vendor.
const (
	MeshTag   = "runmesh_mesh"
	TenantTag = "runmesh_tenant"
	NameTag   = "runmesh_name"
)

// Tags are the labels of a sandbox at its vendor.
type Tags map[string]string

// Include reports whether t has all of wanted. It is checked even of what a vendor has filtered, so
// that a filter which is ignored cannot get another's sandbox deleted.
func (t Tags) Include(wanted Tags) bool {
	for key, value := range wanted {
		if found, ok := t[key]; !ok || found != value {
			return false
		}
	}
	return true
}

// Provider is a vendor's account. It touches only sandboxes that have the tags it is given.
type Provider interface {
	// Check returns a driver.UnsupportedError for what the vendor cannot enforce.
	Check(spec driver.Spec) error
	// Create starts a sandbox, and asks only once.
	Create(ctx context.Context, tags Tags, spec driver.Spec) (Machine, error)
	// Resume starts a sandbox with its files, no old process and the spec's network, or returns
	// driver.ErrNotFound.
	Resume(ctx context.Context, tags Tags, spec driver.Spec) (Machine, error)
	// Delete succeeds when there is no such sandbox.
	Delete(ctx context.Context, tags Tags) error
	// List returns the tags of the mesh's sandboxes.
	List(ctx context.Context, mesh string) ([]Tags, error)
	driver.Forgetter
}

// Machine is a sandbox from its start to its stop.
type Machine interface {
	// Start runs a program as root. The Process ends with ctx, though the program may not.
	Start(ctx context.Context, program Program) (Process, error)
	// Renew keeps the machine running for a whole lease from now.
	Renew(ctx context.Context) error
	// Stop ends its processes and keeps its files. It succeeds when the machine has stopped or is gone.
	Stop(ctx context.Context) error
	// Snapshot stores its files. Only Stop may follow it.
	Snapshot(ctx context.Context) (driver.Saved, error)
}

// Limited is a Machine that can tell when it met a limit.
type Limited interface {
	// Watch is called before a command. After one that failed, with its exit code or -1 for none,
	// exhausted returns a driver.ExhaustedError or nil.
	Watch(ctx context.Context) (exhausted func(ctx context.Context, code int) error)
}

// Program is what a Machine starts.
type Program struct {
	Args []string
	// Input keeps its standard input open for Process.Send.
	Input          bool
	Stdout, Stderr io.Writer
}

// Process is a Program that has started.
type Process interface {
	// Send writes to its standard input, and closes that after the last piece. It gives
	// io.ErrClosedPipe if nothing reads there any more.
	Send(ctx context.Context, data []byte, last bool) error
	// Wait copies its output until it exits, and returns its exit code. It must be called.
	Wait() (int, error)
	// Kill ends the process, and none that it started.
	Kill(ctx context.Context) error
}
