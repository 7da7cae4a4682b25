package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protodelim"

	checkpointv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/checkpoint/v1"
)

// recordCost is the number of changes that take as long to load as one more record.
const recordCost = 16

// Checkpoint is the index of a sandbox's files at one moment.
type Checkpoint struct {
	// ID is empty in a chain that has not been saved.
	ID string
	// Size is the bytes of its files.
	Size int64

	store   *Store
	tenant  string
	record  *checkpointv1.Record
	entries map[string]*Entry
	// cost is the work of loading it, in changes.
	cost int
}

// Load reads a checkpoint's index, or returns ErrNotFound. It holds nothing.
func (s *Store) Load(ctx context.Context, tenant, id string) (*Checkpoint, error) {
	if err := checkNames(tenant); err != nil {
		return nil, err
	}
	reader := s.newReader(tenant)
	var records []*checkpointv1.Record
	for next := id; next != "" || records == nil; {
		record, err := reader.record(ctx, next)
		if errors.Is(err, ErrNotFound) && records != nil {
			return nil, fmt.Errorf("%w: %s builds on %s, which is missing", ErrDamaged, id, next)
		} else if err != nil {
			return nil, err
		}
		records, next = append(records, record), record.GetParent()
	}
	c := &Checkpoint{ID: id, store: s, tenant: tenant, record: records[0], entries: map[string]*Entry{}}
	for _, record := range slices.Backward(records) {
		if err := c.replay(ctx, reader, record); err != nil {
			return nil, fmt.Errorf("loading the checkpoint %s: %w", id, err)
		}
	}
	return c, nil
}

func (c *Checkpoint) replay(ctx context.Context, reader *Reader, record *checkpointv1.Record) error {
	var changes bytes.Buffer
	for _, piece := range record.GetChanges() {
		data, err := reader.chunk(ctx, chunkOf(piece))
		if err != nil {
			return err
		}
		changes.Write(data)
	}
	for c.cost += recordCost; changes.Len() > 0; c.cost++ {
		change := new(checkpointv1.Change)
		if err := (protodelim.UnmarshalOptions{MaxSize: int64(changes.Len())}).UnmarshalFrom(&changes, change); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		e, err := entryOf(change, c.entries[string(change.GetPath())])
		if err != nil {
			return err
		}
		c.apply(e)
	}
	return nil
}

func (c *Checkpoint) apply(e *Entry) {
	if before := c.entries[e.Path]; before != nil {
		c.Size -= before.Size
	}
	c.Size += e.Size
	if e.Kind == removed {
		delete(c.entries, e.Path)
	} else {
		c.entries[e.Path] = e
	}
}

// Entry returns what is at a path, or nil. The caller must not change it.
func (c *Checkpoint) Entry(path string) *Entry {
	return c.entries[path]
}

// Driver returns the name of the driver whose layout the paths follow.
func (c *Checkpoint) Driver() string {
	return c.record.GetDriver()
}

// All yields every entry in no order. The caller must not change them.
func (c *Checkpoint) All() iter.Seq[*Entry] {
	return maps.Values(c.entries)
}

// Entries returns every entry in the order of ComparePaths. The caller must not change them.
func (c *Checkpoint) Entries() []*Entry {
	return slices.SortedFunc(maps.Values(c.entries), func(a, b *Entry) int { return ComparePaths(a.Path, b.Path) })
}

// Reader returns a reader of the entries' content.
func (c *Checkpoint) Reader() *Reader {
	return c.store.newReader(c.tenant)
}

// Len returns the number of entries.
func (c *Checkpoint) Len() int {
	return len(c.entries)
}
