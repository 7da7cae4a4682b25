package native_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

func newSaver(dir string, store *checkpoint.Store) driver.Driver {
	d, _ := newDriver(dir).(native.Driver)
	d.Checkpoints = store
	return d
}

func TestSaves(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		drivertest.RunSaves(t, newSaver)
	})
}

func TestWhatWasDeletedFromTheImageStaysDeleted(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		provider := newSaver(t.TempDir(), drivertest.NewShelf(t).Store)
		box := drivertest.Start(t, provider)
		box.Sh("test -d /var/tmp; rm -r /var; mkdir /var; touch /var/new; rmdir /home/sandbox; echo tool > /usr/local/bin/tool")
		saved := box.Save()
		restored := drivertest.StartWith(t, provider, driver.Spec{From: saved.State, Image: saved.Image})
		assert.Equal(t, "new\ntool\n", restored.Sh("ls /var; ls /home; cat /usr/local/bin/tool"))
		assert.Equal(t, saved, restored.Save())
	})
}
