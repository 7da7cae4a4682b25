package command

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
)

var errFilesGone = errors.New("the run's earlier commands left files that this sandbox-broker does not have; " +
	"its data folder was emptied or replaced, or sandboxes.default has changed. Restore it, or start the run again")

// pool holds the sandboxes that are open, each until it is idle or closed, or the broker stops.
type pool struct {
	mu    sync.Mutex
	slots map[driver.ID]*slot
	// closed has the ids of the sandboxes that were closed lately.
	closed sync.Map
}

// slot is the place of one run's sandbox.
type slot struct {
	// mu is held while the sandbox starts, gets attachments or ends.
	mu sync.Mutex
	// removed means that the pool no longer has this slot.
	removed bool
	sandbox driver.Sandbox
	// proxy is the way out of a sandbox that has a network.
	proxy *proxy.Proxy
	// attached has, by name, the ids of the attachments that are known to be in the sandbox.
	attached map[string]string
	// editing has a value while a file tool changes a file.
	editing chan struct{}
	// synced is a moment before which every change is durable.
	synced time.Time
	// leases counts the commands that are using the slot.
	leases int
	// idle runs from the latest release of a lease. It is nil when sandbox is.
	idle *time.Timer
}

// lock returns a sandbox's slot, which the caller must give to unlock.
func (p *pool) lock(id driver.ID) *slot {
	for {
		p.mu.Lock()
		s := p.slots[id]
		if s == nil {
			s = &slot{editing: make(chan struct{}, 1)}
			p.slots[id] = s
		}
		p.mu.Unlock()
		if s.mu.Lock(); !s.removed {
			return s
		}
		s.mu.Unlock()
	}
}

// unlock drops a slot that holds no sandbox.
func (p *pool) unlock(id driver.ID, s *slot) {
	defer s.mu.Unlock()
	if s.sandbox == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.removed = true
		delete(p.slots, id)
	}
}

// start makes sure that the slot's sandbox is running. One that was used is never made anew.
func (s *slot) start(ctx context.Context, provider driver.Driver, id driver.ID, spec driver.Spec, used bool) error {
	if s.sandbox != nil && !s.sandbox.Stopped() {
		return nil
	}
	s.stop()
	sandbox, err := provider.Connect(ctx, id, spec)
	if errors.Is(err, driver.ErrNotFound) {
		if used {
			return errFilesGone
		}
		sandbox, err = provider.Create(ctx, id, spec)
	}
	if diskFull(err) || errors.As(err, new(driver.UnsupportedError)) {
		return err
	} else if err != nil {
		// A full disk has other symptoms too, such as an overlay that mounts read-only.
		if full := provider.CheckRoom(0); full != nil {
			return full
		}
		// The cause is not wrapped: a sandbox that dies as it starts would do so on every repeat.
		return fmt.Errorf("the sandbox cannot start: %s", err.Error())
	}
	s.sandbox, s.attached, s.synced = sandbox, map[string]string{}, time.Time{}
	return nil
}

func (s *slot) stop() {
	if s.idle != nil {
		s.idle.Stop()
		s.idle = nil
	}
	if s.proxy != nil {
		s.proxy.Close()
		s.proxy = nil
	}
	if s.sandbox != nil {
		s.sandbox.Stop()
		s.sandbox = nil
	}
}

// stopAll stops every sandbox and keeps its files.
func (p *pool) stopAll() {
	var stopping sync.WaitGroup
	p.mu.Lock()
	for id := range p.slots {
		stopping.Go(func() {
			s := p.lock(id)
			defer p.unlock(id, s)
			s.stop()
		})
	}
	p.mu.Unlock()
	stopping.Wait()
}
