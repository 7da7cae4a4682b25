package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/snapshot"
)

var errFilesGone = errors.New("the sandbox's earlier commands left files that this sandbox-broker does not have, and that no checkpoint has; " +
	"its data folder was emptied or replaced, or sandboxes.default has changed. Restore it, or start again")

// IDOf returns the id of an owner's sandbox with a name.
func IDOf(tenant, owner, name string) driver.ID {
	if name != "" {
		owner += "." + name
	}
	return driver.ID{Tenant: tenant, Name: owner}
}

// order is a sandbox that a call needs, with all that it takes to start it.
type order struct {
	*brokerv1.Sandbox
	id       driver.ID
	provider string
	driver   driver.Driver
	// network is for a driver that enforces the policy itself, and lent has the secrets in it.
	network *driver.Network
	lent    secret.Set
}

func (r *Runner) newOrder(ctx context.Context, id driver.ID, spec *brokerv1.Sandbox) (o *order, err error) {
	o = &order{Sandbox: spec, id: id, provider: r.providerName(spec.GetProvider())}
	if o.driver, err = r.driver(o.provider); err != nil || o.driver.Capabilities().Enclosed {
		return o, err
	}
	o.network, o.lent, err = r.policyFor(ctx, id.Tenant, spec.GetNetwork())
	return o, err
}

func (r *Runner) providerName(asked string) string {
	return cmp.Or(asked, r.Node.Config.Sandboxes.Default)
}

func (r *Runner) driver(name string) (driver.Driver, error) {
	provider, setUp := r.Drivers[name]
	switch {
	case !setUp && slices.Contains(config.Drivers, name):
		return nil, authorError{fault.Failed, fmt.Errorf("the sandbox provider %q is not set up; use another, or have the operator add sandboxes.%[1]s", name)}
	case !setUp:
		return nil, authorError{fault.Failed, fmt.Errorf("unknown sandbox provider %.80q; %s", name, yamldoc.Hint(name, config.Drivers))}
	case !provider.Capabilities().Isolated && !r.Node.Config.Sandboxes.AllowLocal:
		return nil, authorError{fault.Failed, fmt.Errorf(
			"the sandbox provider %q has no isolation and is turned off; use another, or have the operator set sandboxes.allow_local", name)}
	}
	return provider, nil
}

// boot starts a sandbox with its own files if its provider has them, and else makes it.
func (r *Runner) boot(ctx context.Context, o *order) (driver.Sandbox, error) {
	spec := driver.Spec{Limits: toLimits(o.GetLimits()), Network: o.network, Desktop: o.GetDesktop()}
	sandbox, err := o.driver.Connect(ctx, o.id, spec)
	if errors.Is(err, driver.ErrNotFound) {
		if spec.From, spec.Image, err = r.origin(ctx, o); err != nil {
			return nil, err
		}
		sandbox, err = o.driver.Create(ctx, o.id, spec)
	}
	if err == nil || diskFull(err) || errors.As(err, new(driver.UnsupportedError)) || errors.As(err, new(files.StorageError)) {
		return sandbox, err
	}
	// A full disk has other symptoms too, such as an overlay that mounts read-only.
	if full := o.driver.CheckRoom(0); full != nil {
		return nil, full
	}
	// The cause is not wrapped: a sandbox that dies as it starts would do so on every repeat.
	return nil, fmt.Errorf("the sandbox cannot start: %s", err.Error())
}

// origin returns the files and the image of a new sandbox. One that was used never starts afresh.
func (r *Runner) origin(ctx context.Context, o *order) (state, image string, err error) {
	switch last := o.GetCheckpoint(); {
	case last.GetId() != "":
		return last.GetId(), last.GetImage(), nil
	case o.GetUsed():
		return "", "", errFilesGone
	case o.GetFrom() == "":
		return "", o.GetImage(), nil
	}
	found, err := r.snapshotOf(ctx, o)
	if errors.As(err, new(snapshot.NotFoundError)) {
		return "", "", authorError{fault.Failed, fmt.Errorf("sandbox.from: %w", err)}
	} else if err != nil {
		return "", "", err
	}
	if maker := found.Value.GetSnapshot().GetProvider(); maker != o.provider {
		return "", "", authorError{fault.Failed, fmt.Errorf(
			"sandbox.from: the snapshot %q was taken by the provider %s, and %s cannot start from it; set sandbox.provider to %[2]s", o.GetFrom(), maker, o.provider)}
	}
	return found.Value.GetState(), found.Value.GetSnapshot().GetImage(), nil
}

// snapshotOf gives all of a run's sandboxes the same. One for direct use is made once, from an id.
func (r *Runner) snapshotOf(ctx context.Context, o *order) (*snapshot.Record, error) {
	if o.GetDirect() {
		return r.Snapshots.Resolve(ctx, o.id.Tenant, o.GetFrom())
	}
	return r.Snapshots.Origin(ctx, o.id.Tenant, o.id.Owner(), o.GetFrom())
}

func toLimits(limits *sandboxv1.Limits) driver.Limits {
	return driver.Limits{Memory: limits.GetMemory(), Pids: int(limits.GetPids()), CPUs: limits.GetCpus(), Disk: limits.GetDisk()}
}
