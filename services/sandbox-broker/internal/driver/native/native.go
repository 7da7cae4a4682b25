// Package native is the driver that isolates commands with Linux's own namespaces.
package native

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
)

// Driver implements driver.Driver.
type Driver struct {
	*folder.Store
	log *slog.Logger
}

// New returns a driver that keeps its sandboxes in dir, an absolute path. It touches nothing, so a
// host that forbids sandboxes shows only when one starts, as an UnavailableError.
func New(dir string, log *slog.Logger) Driver {
	return Driver{newStore(dir), log}
}

// Capabilities implements driver.Driver.
func (Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{Isolated: true, Enclosed: true}
}

// Create implements driver.Driver.
func (d Driver) Create(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	return d.start(ctx, id, spec, d.Store.Create)
}

// Connect implements driver.Driver.
func (d Driver) Connect(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	return d.start(ctx, id, spec, d.Open)
}

// opener readies a sandbox's folder.
type opener func(driver.ID) (*folder.Folder, error)

// UnavailableError says why this host cannot start a native sandbox.
type UnavailableError struct {
	Cause string
	Fix   string
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("%s; %s", e.Cause, e.Fix)
}
