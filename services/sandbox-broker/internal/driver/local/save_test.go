package local_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/local"
)

func TestSaves(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.RunSaves(t, func(dir string, store *checkpoint.Store) driver.Driver {
			d := local.New(dir)
			d.Checkpoints = store
			return d
		})
	})
}

func TestWhatPlainProcessesCannotHaveIsRefused(t *testing.T) {
	d := local.New(t.TempDir())
	for cause, spec := range map[string]driver.Spec{
		"sandbox.image":    {Image: "python:3"},
		"sandbox.desktop":  {Desktop: true},
		"sandbox.network":  {Network: &driver.Network{}},
		"checkpoint store": {From: "state"},
	} {
		_, err := d.Create(t.Context(), driver.ID{Tenant: "acme", Name: "run"}, spec)
		assert.ErrorAs(t, err, new(driver.UnsupportedError))
		assert.ErrorContains(t, err, cause)
	}
	drivertest.StartWith(t, d, driver.Spec{Network: &driver.Network{Allow: []driver.HostRule{{Host: "*"}}}})
}
