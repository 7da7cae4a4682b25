package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"

	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Chain saves one sandbox again and again. It is not safe for concurrent use.
type Chain struct {
	// Checkpoint is the latest. Each Save changes it in place.
	*Checkpoint

	owner  Holder
	driver string
	line   string
	// held is the sequence of the owner's hold on the line, or 0 before there is one.
	held uint64
	// known has the chunks that are stored, and need not be again.
	known  map[digest]chunk
	drafts int
}

// Chain returns a chain for a sandbox of the named driver, which goes on from a checkpoint that it
// holds for the sandbox's owner, or starts empty if from is. Another driver's checkpoint gives a
// driver.UnsupportedError.
func (s *Store) Chain(ctx context.Context, driverName string, id driver.ID, from string) (*Chain, error) {
	if err := checkNames(id.Tenant, id.Owner()); err != nil {
		return nil, err
	}
	c := &Chain{
		Checkpoint: &Checkpoint{store: s, tenant: id.Tenant, entries: map[string]*Entry{}},
		owner:      Holder{id.Tenant, id.Owner()}, driver: driverName, line: strings.ToLower(rand.Text()),
	}
	if from == "" {
		return c, nil
	}
	record, err := s.newReader(id.Tenant).record(ctx, from)
	if err != nil {
		return nil, err
	}
	if maker := record.GetDriver(); maker != driverName {
		return nil, driver.UnsupportedError(fmt.Sprintf(
			"the files were saved by the %s driver, and the %s driver cannot start from them; set sandbox.provider to %[1]s", maker, driverName))
	}
	if err := s.holdAll(ctx, c.owner, from, record.GetLines()); err != nil {
		return nil, err
	}
	if c.Checkpoint, err = s.Load(ctx, id.Tenant, from); err != nil {
		return nil, err
	}
	if record.GetOwner() == c.owner.Name {
		return c, c.rejoin(ctx)
	}
	return c, nil
}

// rejoin goes on in the line of the latest checkpoint, so that a sandbox that often wakes has one.
func (c *Chain) rejoin(ctx context.Context) error {
	head, _ := parseID(c.ID)
	c.line = head.line
	hold, err := c.store.last(ctx, c.holdSubject())
	if hold == nil {
		return cmp.Or(err, ErrReleased)
	}
	c.held = hold.Sequence
	return nil
}

func (c *Chain) holdSubject() string {
	return topology.HoldSubject(c.owner.Tenant, c.line, c.owner.Name)
}

// Save makes the next checkpoint of the entries that describe puts or keeps, and no others. It is
// durable and held for the owner when Save returns. If nothing differs, nothing is stored and the
// ID stays. After an error, the chain is as it was.
func (c *Chain) Save(ctx context.Context, describe func(*Draft) error) error {
	if c.known == nil {
		c.known = map[digest]chunk{}
		for _, e := range c.entries {
			for _, piece := range e.chunks {
				c.known[piece.digest] = piece
			}
		}
	}
	c.drafts++
	d := &Draft{chain: c, packer: newPacker(ctx, c), changed: map[string]*Entry{}, fresh: map[digest]chunk{}}
	var next *Checkpoint
	err := describe(d)
	if err == nil {
		next, err = d.finish()
	}
	// A pack that failed is what ended the draft's context.
	if err := cmp.Or(d.packer.sending.Wait(), err); err != nil || next == nil {
		return err
	}
	c.ID, c.record, c.cost = next.ID, next.record, next.cost
	for _, e := range d.changed {
		c.apply(e)
	}
	maps.Copy(c.known, d.fresh)
	// Chunks that no file has any more are forgotten once they are the greater part.
	if int64(len(c.known)) > 2*d.tally.index/chunkWeight+leastCompaction {
		c.known = nil
	}
	return nil
}
