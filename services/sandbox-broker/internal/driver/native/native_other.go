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

// RemoveLeftovers has nothing to do where there are no cgroups.
func (Driver) RemoveLeftovers() error { return nil }

func (Driver) start(context.Context, driver.ID, driver.Spec, opener) (driver.Sandbox, error) {
	system := runtime.GOOS
	if system == "darwin" {
		system = "macOS"
	}
	return nil, &UnavailableError{
		Cause: "the native driver needs Linux's namespaces, and " + system + " has none",
		Fix:   "run the sandbox-broker on Linux, or for trusted code only set `sandboxes: {default: local, allow_local: true}`",
	}
}
