package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const errNoStore = driver.UnsupportedError("this driver was given no checkpoint store, so it can neither save nor restore a sandbox")

// history is what a folder knows of its last checkpoint.
type history struct {
	chain  *checkpoint.Chain
	stamps *stampLog
	// began is when the last Save that succeeded began.
	began time.Time
}

// Save implements driver.Saver. The same walk does all that Sync would.
func (f *Folder) Save(ctx context.Context) (driver.Saved, error) {
	began := time.Now()
	if err := f.recall(ctx); err != nil {
		return driver.Saved{}, err
	}
	h := f.history
	if err := f.syncBut(slices.Concat(f.store.scratch(), f.store.Kept), h.began); err != nil {
		return driver.Saved{}, err
	}
	root, err := os.Open(f.Path)
	if err != nil {
		return driver.Saved{}, err
	}
	defer root.Close()
	walk := &scan{ctx: ctx, history: h, root: root, seen: map[string]stamp{}, links: map[inode]string{}}
	if err := h.chain.Save(ctx, func(draft *checkpoint.Draft) error {
		walk.draft = draft
		return walk.visitAll(root, "", f.store.Kept)
	}); err != nil {
		return driver.Saved{}, err
	}
	h.began = began
	if err := h.stamps.record(h.chain.Checkpoint, walk.seen); err != nil {
		return driver.Saved{}, fmt.Errorf("noting what was saved: %w", err)
	}
	return driver.Saved{State: h.chain.ID, Size: h.chain.Size}, nil
}

// recall goes on from the checkpoint that the folder was last saved as. Without one that can be
// loaded, the folder is still the truth, and is saved whole.
func (f *Folder) recall(ctx context.Context) error {
	if f.store.Checkpoints == nil {
		return errNoStore
	} else if f.history != nil {
		return nil
	}
	stamps := readStamps(f.Path)
	chain, err := f.store.Checkpoints.Chain(ctx, f.store.Name, f.id(), stamps.id)
	if errors.Is(err, checkpoint.ErrNotFound) || errors.Is(err, checkpoint.ErrDamaged) {
		stamps = newStamps(f.Path)
		chain, err = f.store.Checkpoints.Chain(ctx, f.store.Name, f.id(), "")
	}
	if err == nil {
		f.history = &history{chain: chain, stamps: stamps}
	}
	return err
}
