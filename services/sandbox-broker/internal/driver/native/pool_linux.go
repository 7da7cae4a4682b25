package native

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const (
	// refillDelay keeps the start of a spare from slowing the first command of the sandbox that it follows.
	refillDelay = 25 * time.Millisecond
	// poolIdle is how long spares wait with no sandbox asked for. Their view of the host's /etc ages.
	poolIdle = 5 * time.Minute
)

// pool is sandboxes that have started, belong to nobody, and have run nothing.
type pool struct {
	spares chan *sandbox
	wanted chan struct{}
}

func newPool(size int) *pool {
	return &pool{spares: make(chan *sandbox, size), wanted: make(chan struct{}, 1)}
}

// Spares returns how many sandboxes are ready in the pool.
func (d Driver) Spares() int {
	if d.pool == nil {
		return 0
	}
	return len(d.pool.spares)
}

func (p *pool) refill() {
	if p == nil {
		return
	}
	select {
	case p.wanted <- struct{}{}:
	default:
	}
}

func (p *pool) take() *sandbox {
	if p == nil {
		return nil
	}
	select {
	case spare := <-p.spares:
		return spare
	default:
		return nil
	}
}

// keepPool fills the pool when it is wanted, and empties it when it has long not been.
func (d Driver) keepPool(ctx context.Context) {
	defer d.emptyPool()
	var fill, idle <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.pool.wanted:
			if idle = time.After(poolIdle); fill == nil {
				fill = time.After(refillDelay)
			}
		case <-fill:
			fill = nil
			// What keeps a spare from starting keeps a run's sandbox too, and is reported there.
			if err := d.fillPool(ctx); err != nil {
				d.log.DebugContext(ctx, "a spare sandbox did not start", "error", err)
			}
		case <-idle:
			d.emptyPool()
		}
	}
}

func (d Driver) fillPool(ctx context.Context) error {
	for len(d.pool.spares) < cap(d.pool.spares) {
		id := driver.ID{Tenant: poolFolder, Name: rand.Text()}
		var spare *sandbox
		home, err := d.Begin(id)
		if err == nil {
			spare, err = d.boot(ctx, home, nil, 0)
		}
		if err != nil {
			_ = d.Store.Destroy(ctx, id)
			return err
		}
		d.pool.spares <- spare
	}
	return nil
}

func (d Driver) emptyPool() {
	for spare := d.pool.take(); spare != nil; spare = d.pool.take() {
		d.discard(spare)
	}
}

func (d Driver) discard(spare *sandbox) {
	spare.Stop()
	if err := d.Store.Destroy(context.Background(), driver.ID{Tenant: poolFolder, Name: filepath.Base(spare.Path)}); err != nil {
		d.log.Warn("a spare sandbox's folder stays until the broker's next start", "error", err)
	}
}

// takeSpare gives a spare's folder a sandbox's name, which its mounts do not notice. It returns nil
// if there is no spare, or if the sandbox has a folder already.
func (d Driver) takeSpare(id driver.ID) *sandbox {
	path := filepath.Join(d.Dir, id.Tenant, id.Name)
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	for spare := d.pool.take(); spare != nil; spare = d.pool.take() {
		if !spare.Stopped() && os.MkdirAll(filepath.Dir(path), 0o700) == nil && os.Rename(spare.Path, path) == nil {
			spare.Path = path
			return spare
		}
		d.discard(spare)
	}
	return nil
}
