package command

import (
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
)

// pool holds the sandboxes that are open, each until it is idle or closed, or the broker stops.
type pool struct {
	mu    sync.Mutex
	slots map[driver.ID]*slot
	// closed has the ids of the sandboxes that were closed lately.
	closed sync.Map
}

// slot is the place of one sandbox.
type slot struct {
	id driver.ID
	// editing has a value while a file tool changes a file.
	editing chan struct{}
	// saving is held while the sandbox is saved, and guards saved, the time of its last checkpoint.
	saving sync.Mutex
	saved  time.Time

	// mu is held while the sandbox starts, gets attachments or ends.
	mu sync.Mutex
	// removed means that the pool no longer has this slot.
	removed  bool
	sandbox  driver.Sandbox
	provider string
	// vacate gives back its place in the provider's quota.
	vacate func()
	// proxy is the way out of a sandbox that is enclosed.
	proxy *proxy.Proxy
	// attached has, by name, the ids of the attachments that are known to be in the sandbox.
	attached map[string]string
	// synced is a moment before which every change is durable.
	synced time.Time
	// leases counts those who are using the slot, and servers those of them who are no call.
	leases, servers int
	// leased is when the latest began.
	leased time.Time
	// idle runs for patience from the latest release of a lease. It is nil when sandbox is.
	idle     *time.Timer
	patience time.Duration
	// direct keeps it running while it is idle.
	direct bool
}

// lock returns a sandbox's slot, which the caller must give to unlock.
func (p *pool) lock(id driver.ID) *slot {
	for {
		p.mu.Lock()
		s := p.slots[id]
		if s == nil {
			s = &slot{id: id, editing: make(chan struct{}, 1)}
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
func (p *pool) unlock(s *slot) {
	defer s.mu.Unlock()
	if s.sandbox == nil && !s.removed {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.removed = true
		delete(p.slots, s.id)
	}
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
		s.vacate()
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
			defer p.unlock(s)
			s.stop()
		})
	}
	p.mu.Unlock()
	stopping.Wait()
}
