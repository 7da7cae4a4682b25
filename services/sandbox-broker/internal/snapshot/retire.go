package snapshot

import (
	"cmp"
	"context"
	"errors"
	"strings"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/records"
)

// retire has a provider forget a snapshot's files, or leaves that to ForgetRetired if a run needs them.
func (c *Catalog) retire(ctx context.Context, tenant string, record *brokerv1.SnapshotRecord) error {
	provider, hosted := c.drivers[record.GetSnapshot().GetProvider()].(driver.Forgetter)
	if !hosted {
		return nil
	}
	if needed, err := c.names(ctx, topology.OriginSubject(tenant, anything), record); err != nil {
		return err
	} else if !needed {
		return provider.Forget(ctx, record.GetState())
	}
	err := c.shelf.Put(ctx, topology.RetiredSubject(tenant, token(record.GetState())), record, 0)
	if errors.Is(err, records.ErrChanged) {
		return nil
	}
	return err
}

// ForgetRetired has providers forget the deleted snapshots that are no longer any run's origin.
func (c *Catalog) ForgetRetired(ctx context.Context) (failure error) {
	for retired, err := range c.shelf.After(ctx, topology.RetiredSubject(anything, anything), 0) {
		if err != nil {
			return err
		}
		failure = cmp.Or(failure, c.forget(ctx, retired))
	}
	return failure
}

func (c *Catalog) forget(ctx context.Context, retired *Record) error {
	tokens, s := strings.Split(retired.Subject, "."), retired.Value.GetSnapshot()
	tenant := tokens[len(tokens)-2]
	provider, setUp := c.drivers[s.GetProvider()].(driver.Forgetter)
	if !setUp {
		return nil
	}
	// A deletion that was cut short has left the snapshot's own record.
	for _, users := range []string{topology.SnapshotSubject(tenant, anything, anything, s.GetId()), topology.OriginSubject(tenant, anything)} {
		if needed, err := c.names(ctx, users, retired.Value); needed || err != nil {
			return err
		}
	}
	if err := provider.Forget(ctx, retired.Value.GetState()); err != nil {
		return err
	}
	return c.shelf.Delete(ctx, retired.Subject)
}

// names reports whether a record on some subjects leads to a snapshot's files.
func (c *Catalog) names(ctx context.Context, subjects string, record *brokerv1.SnapshotRecord) (bool, error) {
	for other, err := range c.shelf.After(ctx, subjects, 0) {
		if err != nil || other.Value.GetState() == record.GetState() {
			return err == nil, err
		}
	}
	return false, nil
}
