package hosted

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const (
	defaultLease = 5 * time.Minute
	// cleanupTimeout bounds what must be done even though its caller has given up.
	cleanupTimeout = 2 * time.Minute
	createAttempts = 3
)

// Lease returns how long a vendor is to keep a sandbox running without word from the broker.
func Lease(settings config.Hosted) time.Duration {
	return cmp.Or(time.Duration(settings.Lease), defaultLease)
}

// Driver is a driver.Driver and a driver.Forgetter. Its sandboxes are driver.Savers.
type Driver struct {
	provider Provider
	mesh     string
	lease    time.Duration
	log      *slog.Logger
}

// New returns the driver for a mesh's sandboxes at a provider. With a lease of 0, none is renewed.
func New(provider Provider, mesh string, lease time.Duration, log *slog.Logger) *Driver {
	return &Driver{provider, mesh, lease, log}
}

// Capabilities implements driver.Driver.
func (d *Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{Isolated: true, SlowStart: true}
}

func (d *Driver) tags(id driver.ID) Tags {
	return Tags{MeshTag: d.mesh, TenantTag: id.Tenant, NameTag: id.Name}
}

// Create implements driver.Driver. It deletes what a request without a clear answer may have made
// before it asks again, so that no twin is left.
func (d *Driver) Create(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	if err := d.provider.Check(spec); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		machine, err := d.provider.Create(ctx, d.tags(id), spec)
		if err == nil {
			sandbox, err := d.open(ctx, id, machine)
			if err != nil {
				d.discard(ctx, id)
			}
			return sandbox, err
		}
		// A 409 is for the name of a sandbox whose files are gone.
		failure, answered := errors.AsType[*Error](err)
		again := answered && (failure.unsure() || failure.Status == http.StatusConflict)
		if !again && ctx.Err() == nil || !d.discard(ctx, id) || attempt == createAttempts {
			return nil, err
		}
		if err := Wait(ctx, backoff(attempt)); err != nil {
			return nil, err
		}
	}
}

// discard deletes a sandbox that could not be started, and reports whether it is gone.
func (d *Driver) discard(ctx context.Context, id driver.ID) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	err := d.Destroy(ctx, id)
	if err != nil {
		d.log.Warn("a sandbox that did not start could not be deleted", "tenant", id.Tenant, "sandbox", id.Name, "error", err)
	}
	return err == nil
}

// Connect implements driver.Driver.
func (d *Driver) Connect(ctx context.Context, id driver.ID, spec driver.Spec) (driver.Sandbox, error) {
	if err := d.provider.Check(spec); err != nil {
		return nil, err
	}
	machine, err := d.provider.Resume(ctx, d.tags(id), spec)
	if err != nil {
		return nil, err
	}
	return d.open(ctx, id, machine)
}

// Destroy implements driver.Driver.
func (d *Driver) Destroy(ctx context.Context, id driver.ID) error {
	return d.provider.Delete(ctx, d.tags(id))
}

// List implements driver.Driver.
func (d *Driver) List(ctx context.Context) ([]driver.ID, error) {
	found, err := d.provider.List(ctx, d.mesh)
	if err != nil {
		return nil, err
	}
	var ids []driver.ID
	for _, tags := range found {
		id := driver.ID{Tenant: tags[TenantTag], Name: tags[NameTag]}
		if id.Tenant != "" && id.Name != "" && tags.Include(d.tags(id)) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b driver.ID) int { return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(ids), nil
}

// CheckRoom implements driver.Driver. The sandboxes are not on the broker's disk.
func (d *Driver) CheckRoom(int64) error {
	return nil
}

// Forget implements driver.Forgetter.
func (d *Driver) Forget(ctx context.Context, state string) error {
	return d.provider.Forget(ctx, state)
}
