package local_test

import (
	"testing"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/local"
)

func TestConformance(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.Run(t, func(dir string) driver.Driver { return local.New(dir) })
	})
}
