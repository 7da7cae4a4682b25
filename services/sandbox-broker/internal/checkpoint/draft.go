package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	checkpointv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/checkpoint/v1"
)

// leastCompaction is how much dead weight is never worth shedding.
const leastCompaction = 4096

// Sparse is content that can skip its holes. Read gives io.EOF at the start of each.
type Sparse interface {
	io.Reader
	// Skip moves past a hole and returns its length, and whether any data follows.
	Skip() (hole int64, more bool, err error)
}

// Draft is a checkpoint in the making. Each path is put or kept at most once.
type Draft struct {
	chain   *Chain
	packer  *packer
	changed map[string]*Entry
	fresh   map[digest]chunk
	tally   tally
	// met counts the chain's entries that were put or kept.
	met int
}

// Keep takes over the entry that the latest checkpoint has at a path.
func (d *Draft) Keep(path string) error {
	e := d.chain.entries[path]
	if e == nil {
		return fmt.Errorf("the last checkpoint has no %.200q to keep", path)
	}
	d.meet(e)
	return d.tally.addEntry(e)
}

func (d *Draft) meet(e *Entry) {
	if e.draft != d.chain.drafts {
		e.draft = d.chain.drafts
		d.met++
	}
}

// Put adds an entry, and stores what is new of it. Only a File has content, which may be Sparse.
func (d *Draft) Put(e Entry, content io.Reader) error {
	if !validPath(e.Path) || e.Kind == removed {
		return fmt.Errorf("%.200q cannot be saved: an entry needs a kind, and a clean, relative path", e.Path)
	}
	e.Size, e.chunks = 0, nil
	if err := d.tally.addEntry(&e); err != nil {
		return err
	}
	if e.Kind == File {
		if err := d.read(&e, content); err != nil {
			return err
		}
	}
	before := d.chain.entries[e.Path]
	if before != nil {
		d.meet(before)
	}
	if before == nil || !before.Equal(&e) {
		d.changed[e.Path] = &e
	}
	return nil
}

func (d *Draft) read(e *Entry, content io.Reader) error {
	extend := func(piece chunk) error {
		e.chunks, e.Size = append(e.chunks, piece), e.Size+piece.size
		return d.tally.addChunks(piece)
	}
	for more := true; more; {
		err := d.store(content, extend)
		sparse, ok := content.(Sparse)
		if err != nil || !ok {
			return err
		}
		var hole int64
		if hole, more, err = sparse.Skip(); err == nil && hole > 0 {
			err = extend(chunk{size: hole})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// store passes content's chunks to take, and packs those that are not yet known.
func (d *Draft) store(content io.Reader, take func(chunk) error) error {
	return split(content, func(data []byte) (err error) {
		if err := d.packer.ctx.Err(); err != nil {
			return err
		}
		sum := sha256.Sum256(data)
		piece, ok := d.chain.known[sum]
		if !ok {
			piece, ok = d.fresh[sum]
		}
		if !ok {
			if piece, err = d.packer.add(sum, data); err != nil {
				return err
			}
			d.fresh[sum] = piece
		}
		return take(piece)
	})
}

// finish sends the record, and returns the new checkpoint without its entries, or nil for no change.
func (d *Draft) finish() (*Checkpoint, error) {
	c := d.chain
	if d.met < len(c.entries) {
		for path, e := range c.entries {
			if e.draft != c.drafts {
				d.changed[path] = &Entry{Path: path, Kind: removed}
			}
		}
	}
	if len(d.changed) == 0 && c.ID != "" {
		return nil, nil
	}
	record := &checkpointv1.Record{Driver: c.driver, Owner: c.owner.Name, Parent: c.ID, Lines: slices.Clone(c.record.GetLines())}
	listed, before, cost := d.changed, c.entries, c.cost+recordCost+len(d.changed)
	// Once history is most of what a restore would read, the record lists every entry. Spread over
	// the saves that led to it, that costs each of them the same in a workspace of any size.
	if cost > 4*int(d.tally.entries)+leastCompaction {
		listed = maps.Clone(c.entries)
		maps.Copy(listed, d.changed)
		maps.DeleteFunc(listed, func(_ string, e *Entry) bool { return e.Kind == removed })
		record.Parent, record.Lines, before, cost = "", nil, nil, recordCost+len(listed)
	}
	id, err := d.write(record, listed, before)
	return &Checkpoint{ID: id, record: record, cost: cost}, err
}

func (d *Draft) write(record *checkpointv1.Record, listed, before map[string]*Entry) (id string, err error) {
	need := func(line string) {
		if line != "" && !slices.Contains(record.Lines, line) {
			record.Lines = append(record.Lines, line)
		}
	}
	need(d.chain.line)
	var changes bytes.Buffer
	for _, path := range slices.SortedFunc(maps.Keys(listed), ComparePaths) {
		if _, err := protodelim.MarshalTo(&changes, listed[path].change(before[path])); err != nil {
			return "", err
		}
		for _, piece := range listed[path].chunks {
			need(piece.line)
		}
	}
	if err := d.store(&changes, func(piece chunk) error {
		need(piece.line)
		record.Changes = append(record.Changes, piece.proto())
		return nil
	}); err != nil {
		return "", err
	}
	data, err := proto.Marshal(record)
	if err != nil {
		return "", err
	}
	if len(data) > packSize {
		return "", LimitError("the list of what changed is too long")
	}
	piece, err := d.packer.add(sha256.Sum256(data), data)
	if err != nil {
		return "", err
	}
	return piece.id(), d.packer.send()
}
