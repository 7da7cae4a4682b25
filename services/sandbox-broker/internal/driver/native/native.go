// Package native is the driver that isolates commands with Linux's own namespaces.
package native

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/folder"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image"
)

// The driver's own folders lie among the tenants', whose names never start with a dot.
const (
	imagesFolder = ".images"
	poolFolder   = ".pool"
)

// Driver implements driver.Driver.
type Driver struct {
	*folder.Store
	log *slog.Logger
	// These are nil unless the driver comes from Open.
	images *image.Cache
	pool   *pool
	stop   func()
}

// New returns a driver with no pool and no images, that keeps its sandboxes in dir, an absolute path.
// It touches nothing, so a host that forbids sandboxes shows only when one starts, as an UnavailableError.
func New(dir string, log *slog.Logger) Driver {
	return Driver{Store: newStore(dir), log: log}
}

// Options are what a broker gives its driver.
type Options struct {
	Config *config.Config
	// Egress and Files are where images come from.
	Egress *egress.Guard
	Files  *files.Store
	// Checkpoints is nil for sandboxes that cannot be saved.
	Checkpoints *checkpoint.Store
}

// Open is New for the one broker that uses dir. It removes what a crash left there, and keeps a pool
// and a cache of images until Close. It starts no process.
func Open(dir string, log *slog.Logger, options Options) Driver {
	life, end := context.WithCancel(context.Background())
	settings := options.Config.Sandboxes.Native
	d := New(dir, log)
	d.Checkpoints = options.Checkpoints
	d.images = &image.Cache{
		Dir: filepath.Join(dir, imagesFolder), Owner: d.Owner,
		Config: options.Config, Egress: options.Egress, Files: options.Files, Life: life,
	}
	if err := errors.Join(d.RemoveLeftovers(), d.images.RemoveLeftovers()); err != nil {
		log.Warn("what the native driver left before this start cannot be removed", "error", err)
	}
	d.pool = newPool(settings.Pool)
	var chores sync.WaitGroup
	d.stop = func() {
		end()
		chores.Wait()
		d.images.Wait()
	}
	chores.Go(func() { d.keepPool(life) })
	chores.Go(func() { d.sweepImages(life, time.Duration(settings.KeepImages)) })
	return d
}

// Close stops what Open started. The sandboxes that were handed out are their users' to stop.
func (d Driver) Close() {
	d.stop()
}

func (d Driver) sweepImages(ctx context.Context, keep time.Duration) {
	for {
		if err := d.images.Sweep(time.Now().Add(-keep)); err != nil {
			d.log.WarnContext(ctx, "unused images cannot be removed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(time.Hour, max(keep, time.Minute))):
		}
	}
}

// Capabilities implements driver.Driver.
func (d Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{Isolated: true, Enclosed: true, Checkpoints: d.Checkpoints != nil}
}

// Layout implements driver.Mapper.
func (Driver) Layout() driver.Layout {
	return guest.Layout()
}

// Destroy implements driver.Driver. The image goes last, so that no files are ever left without it.
func (d Driver) Destroy(ctx context.Context, id driver.ID) error {
	if err := d.Store.Destroy(ctx, id); err != nil || d.images == nil {
		return err
	}
	return d.images.Release(id)
}

// List implements driver.Driver.
func (d Driver) List(ctx context.Context) ([]driver.ID, error) {
	ids, err := d.Store.List(ctx)
	return slices.DeleteFunc(ids, func(id driver.ID) bool { return strings.HasPrefix(id.Tenant, ".") }), err
}

// UnavailableError says why this host cannot start a native sandbox.
type UnavailableError struct {
	Cause string
	Fix   string
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("%s; %s", e.Cause, e.Fix)
}
