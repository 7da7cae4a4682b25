package snapshot

import (
	"context"
	"errors"
	"iter"

	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/records"
)

// Origin returns the snapshot that a run's sandboxes start from. The first call of any broker resolves
// the reference. Later ones get the same, with its files, even if it has been superseded or deleted.
func (c *Catalog) Origin(ctx context.Context, tenant, run, ref string) (*Record, error) {
	subject := topology.OriginSubject(tenant, run)
	for vanished := uint64(0); ; {
		if origin, err := c.shelf.Last(ctx, subject); origin != nil || err != nil {
			return origin, err
		}
		found, err := c.Resolve(ctx, tenant, ref)
		if err != nil {
			return nil, err
		}
		// The hold comes first, so that no origin is ever without its files.
		if err = c.hold(ctx, tenant, run, found.Value); err == nil {
			err = c.shelf.Put(ctx, subject, found.Value, 0)
		}
		switch {
		case errors.Is(err, checkpoint.ErrNotFound) && found.Sequence != vanished:
			// It may have been deleted since it was resolved.
			vanished = found.Sequence
		case !errors.Is(err, records.ErrChanged):
			return found, err
		}
	}
}

// Origins yields the origin of every tenant's runs.
func (c *Catalog) Origins(ctx context.Context) iter.Seq2[*Record, error] {
	return c.shelf.After(ctx, topology.OriginSubject(anything, anything), 0)
}

// DropOrigin is for a run that will start no more sandboxes. Its hold goes with its checkpoints.
func (c *Catalog) DropOrigin(ctx context.Context, tenant, run string) error {
	if !topology.ValidName(tenant) || !topology.ValidName(run) {
		return nil
	}
	// Most runs have none, and a read is cheaper than a purge.
	origin, err := c.shelf.Last(ctx, topology.OriginSubject(tenant, run))
	if origin == nil {
		return err
	}
	return c.shelf.Delete(ctx, origin.Subject)
}
