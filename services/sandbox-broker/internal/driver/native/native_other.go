//go:build !linux

package native

import (
	"context"
	"runtime"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
)

func newStore(dir string) *folder.Store {
	return &folder.Store{Dir: dir}
}

// pool stays empty where no sandbox can start.
type pool struct{}

func newPool(int) *pool                 { return nil }
func (Driver) keepPool(context.Context) {}
func (Driver) RemoveLeftovers() error   { return nil }

// Spares is always 0.
func (Driver) Spares() int { return 0 }

// Create implements driver.Driver.
func (Driver) Create(context.Context, driver.ID, driver.Spec) (driver.Sandbox, error) {
	return nil, unavailable()
}

// Connect implements driver.Driver.
func (Driver) Connect(context.Context, driver.ID, driver.Spec) (driver.Sandbox, error) {
	return nil, unavailable()
}

func unavailable() error {
	system := runtime.GOOS
	if system == "darwin" {
		system = "macOS"
	}
	return &UnavailableError{
		Cause: "the native driver needs Linux's namespaces, and " + system + " has none",
		Fix:   "run the sandbox-broker on Linux, or for trusted code only set `sandboxes: {default: local, allow_local: true}`",
	}
}
