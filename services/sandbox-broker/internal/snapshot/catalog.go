// Package snapshot names the saved files that completed runs leave for other sandboxes to start from.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/records"
)

// HolderPrefix and a snapshot's id name the holder of its checkpoint, which so outlasts its run's hold.
const HolderPrefix = "snapshot-"

const anything = "*"

// Record is a stored snapshot.
type Record = records.Record[*brokerv1.SnapshotRecord]

// NotFoundError is a reference that stands for no snapshot.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// Catalog holds every tenant's snapshots.
type Catalog struct {
	shelf       *records.Shelf[*brokerv1.SnapshotRecord]
	checkpoints *checkpoint.Store
	drivers     map[string]driver.Driver
}

// Open takes the drivers by name.
func Open(ctx context.Context, js jetstream.JetStream, checkpoints *checkpoint.Store, drivers map[string]driver.Driver) (*Catalog, error) {
	shelf, err := records.Open[*brokerv1.SnapshotRecord](ctx, js)
	return &Catalog{shelf, checkpoints, drivers}, err
}

// Add makes a snapshot its workflow's latest, unless there is one with its id.
func (c *Catalog) Add(ctx context.Context, tenant string, record *brokerv1.SnapshotRecord) error {
	s := record.GetSnapshot()
	if err := c.hold(ctx, tenant, HolderPrefix+s.GetId(), record); err != nil {
		return err
	}
	err := c.shelf.Put(ctx, topology.SnapshotSubject(tenant, s.GetWorkflow(), token(s.GetVersion()), s.GetId()), record, 0)
	if errors.Is(err, records.ErrChanged) {
		return nil
	}
	return err
}

// hold keeps a snapshot's files for a holder, if they are a checkpoint.
func (c *Catalog) hold(ctx context.Context, tenant, holder string, record *brokerv1.SnapshotRecord) error {
	provider, setUp := c.drivers[record.GetSnapshot().GetProvider()]
	if _, hosted := provider.(driver.Forgetter); hosted || !setUp {
		return nil
	}
	return c.checkpoints.Hold(ctx, tenant, holder, record.GetState())
}

// Get returns the snapshot with an id, or nil.
func (c *Catalog) Get(ctx context.Context, tenant, id string) (*Record, error) {
	if !topology.ValidName(id) {
		return nil, nil
	}
	return c.shelf.Last(ctx, topology.SnapshotSubject(tenant, anything, anything, id))
}

// Resolve returns the snapshot that a run's id, NAME or NAME@VERSION stands for.
func (c *Catalog) Resolve(ctx context.Context, tenant, ref string) (*Record, error) {
	found, err := c.Get(ctx, tenant, ref)
	if name, version, labelled := strings.Cut(ref, "@"); found == nil && err == nil && topology.ValidName(name) {
		if version = token(version); !labelled {
			version = anything
		}
		found, err = c.shelf.Last(ctx, topology.SnapshotSubject(tenant, name, version, anything))
	}
	if found == nil && err == nil {
		err = NotFoundError(fmt.Sprintf(
			"there is no snapshot %.200q; a run leaves one when it completes with sandbox.snapshot, as after `runmesh register --build`", ref))
	}
	return found, err
}

// List yields a workflow's snapshots, or all if it is empty, from after a record's sequence.
func (c *Catalog) List(ctx context.Context, tenant, workflow string, after uint64) iter.Seq2[*Record, error] {
	if workflow == "" {
		workflow = anything
	}
	return c.shelf.After(ctx, topology.SnapshotSubject(tenant, workflow, anything, anything), after)
}

// Delete removes a snapshot, and reports whether there was one. Only its record leads to what a
// provider keeps, so that goes first. A checkpoint goes last, since the reconciler finds its holder.
func (c *Catalog) Delete(ctx context.Context, tenant, id string) (bool, error) {
	found, err := c.Get(ctx, tenant, id)
	if found == nil {
		return false, err
	}
	if err := c.retire(ctx, tenant, found.Value); err != nil {
		return true, err
	}
	if err := c.shelf.Delete(ctx, found.Subject); err != nil {
		return true, err
	}
	return true, c.checkpoints.Release(ctx, tenant, HolderPrefix+id)
}

func token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
