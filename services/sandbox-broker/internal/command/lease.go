package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// idleTime is how long a sandbox runs with nothing to do. It spans the gap between two steps that
// follow at once, and lets a run that waits hold no process. slowIdleTime spans a model's turn too.
const idleTime, slowIdleTime = 5 * time.Second, time.Minute

// lease is one command's use of a sandbox.
type lease struct {
	driver.Sandbox
	slot *slot
	// since is the slot's synced from before the command. A sync by another command meanwhile
	// may have passed over a file that this one was still writing.
	since time.Time
}

// lease returns a sandbox, which runs at least until the caller gives it to release.
func (r *Runner) lease(ctx context.Context, o *order) (lease, error) {
	s := r.pool.lock(o.id)
	defer r.pool.unlock(s)
	if s.sandbox == nil || s.sandbox.Stopped() {
		if err := r.start(ctx, s, o); err != nil {
			return lease{}, err
		}
	}
	s.leases, s.leased = s.leases+1, time.Now()
	return lease{s.sandbox, s, s.synced}, nil
}

func (r *Runner) start(ctx context.Context, s *slot, o *order) error {
	s.stop()
	vacate, err := r.quotas.occupy(o.provider)
	if err != nil {
		return err
	}
	sandbox, err := r.boot(ctx, o)
	if err != nil {
		vacate()
		return err
	}
	s.sandbox, s.provider, s.vacate, s.direct = sandbox, o.provider, vacate, o.GetDirect()
	s.attached, s.synced, s.patience = map[string]string{}, time.Time{}, idleTime
	if o.driver.Capabilities().SlowStart {
		s.patience = slowIdleTime
	}
	return nil
}

func (p *pool) release(l lease) {
	s := l.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leases--
	switch {
	case s.sandbox == nil:
	case s.idle == nil:
		s.idle = time.AfterFunc(s.patience, func() {
			s.mu.Lock()
			defer p.unlock(s)
			if !s.stopIfIdle() && s.idle != nil && s.leases == 0 {
				s.idle.Reset(s.patience)
			}
		})
	default:
		s.idle.Reset(s.patience)
	}
}

// stopIfIdle stops a sandbox that has died, or has neither a command nor a background process.
func (s *slot) stopIfIdle() bool {
	if s.sandbox == nil || s.leases > 0 {
		return false
	}
	if !s.sandbox.Stopped() {
		if s.direct {
			return false
		}
		ctx, cancel := context.WithTimeout(context.Background(), s.patience)
		defer cancel()
		if busy, err := s.sandbox.Busy(ctx); busy || err != nil {
			return false
		}
	}
	s.stop()
	return true
}

// Park stops a sandbox with whatever runs in it, unless a call has used it since a moment.
func (r *Runner) Park(id driver.ID, since time.Time) {
	s := r.pool.lock(id)
	defer r.pool.unlock(s)
	if s.leases == s.servers && !s.leased.After(since) {
		s.stop()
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
