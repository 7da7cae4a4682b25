package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// idleTime is how long a sandbox runs with nothing to do. It spans the gap between two steps that
// follow at once, and lets a run that waits hold no process.
const idleTime = 5 * time.Second

// lease is one command's use of a sandbox.
type lease struct {
	driver.Sandbox
	slot *slot
	// since is the slot's synced from before the command. A sync by another command meanwhile
	// may have passed over a file that this one was still writing.
	since time.Time
}

// lease returns a run's sandbox, which runs at least until the caller gives it to release.
func (p *pool) lease(ctx context.Context, provider driver.Driver, id driver.ID, spec driver.Spec, used bool) (lease, error) {
	s := p.lock(id)
	defer p.unlock(id, s)
	if err := s.start(ctx, provider, id, spec, used); err != nil {
		return lease{}, err
	}
	s.leases++
	return lease{s.sandbox, s, s.synced}, nil
}

func (p *pool) release(id driver.ID, l lease) {
	s := l.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leases--
	switch {
	case s.sandbox == nil:
	case s.idle == nil:
		s.idle = time.AfterFunc(idleTime, func() { p.stopIfIdle(id) })
	default:
		s.idle.Reset(idleTime)
	}
}

// stopIfIdle stops a sandbox that has neither a command nor a background process.
func (p *pool) stopIfIdle(id driver.ID) {
	s := p.lock(id)
	defer p.unlock(id, s)
	if s.idle == nil || s.leases > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), idleTime)
	defer cancel()
	if busy, err := s.sandbox.Busy(ctx); s.sandbox.Stopped() || err == nil && !busy {
		s.stop()
	} else {
		s.idle.Reset(idleTime)
	}
}

func (l lease) sync(ctx context.Context) error {
	start := time.Now()
	if err := l.Sync(ctx, l.since); err != nil {
		return fmt.Errorf("syncing the command's files: %w", err)
	}
	l.slot.mu.Lock()
	defer l.slot.mu.Unlock()
	if l.slot.sandbox == l.Sandbox {
		l.slot.synced = start
	}
	return nil
}

// blame puts an error down to the sandbox's end, if that came first.
func (l lease) blame(err error) error {
	if errors.Is(err, driver.ErrStopped) || l.Stopped() {
		// A sandbox takes a moment to die, and the command's repeat must not find it dying.
		l.Stop()
		return driver.ErrStopped
	}
	return err
}
