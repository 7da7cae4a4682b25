package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// QuotaError means that a provider has as many sandboxes running as it may.
type QuotaError struct {
	provider string
	most     int
}

func (e QuotaError) Error() string {
	return fmt.Sprintf("the provider %s has %d sandboxes running, which is its quota (sandboxes.quotas.%[1]s); kill one, or try again later", e.provider, e.most)
}

// quotas counts the running sandboxes of each provider.
type quotas struct {
	// most has no entry for a provider with no quota.
	most map[string]int

	mu      sync.Mutex
	running map[string]int
	// vacancy is closed and replaced whenever a sandbox stops.
	vacancy chan struct{}
}

// occupy takes one of a provider's places, or returns a QuotaError.
func (q *quotas) occupy(provider string) (vacate func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if most := q.most[provider]; most > 0 && q.running[provider] >= most {
		return nil, QuotaError{provider, most}
	}
	q.running[provider]++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.running[provider]--
		close(q.vacancy)
		q.vacancy = make(chan struct{})
	}, nil
}

func (q *quotas) nextVacancy() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.vacancy
}

// Running returns how many sandboxes a provider has running for this broker.
func (r *Runner) Running(provider string) int {
	r.quotas.mu.Lock()
	defer r.quotas.mu.Unlock()
	return r.quotas.running[provider]
}

// leaseWithin is lease for a provider that may be at its quota. Idle sandboxes give way at once. If
// none does, a run waits and direct use is refused.
func (r *Runner) leaseWithin(ctx context.Context, o *order) (lease, error) {
	for told := false; ; {
		vacancy := r.quotas.nextVacancy()
		open, err := r.lease(ctx, o)
		if !errors.As(err, new(QuotaError)) {
			return open, err
		}
		if r.pool.stopOneIdle(o.provider) {
			continue
		} else if o.GetDirect() {
			return open, err
		}
		if !told {
			r.Node.Log.InfoContext(ctx, "a run waits for a place in its provider's quota", "run", o.id.Name, "provider", o.provider)
			told = true
		}
		select {
		case <-ctx.Done():
			return open, ctx.Err()
		case <-vacancy:
		case <-time.After(pause):
		}
	}
}

func (p *pool) stopOneIdle(provider string) bool {
	p.mu.Lock()
	all := slices.Collect(maps.Values(p.slots))
	p.mu.Unlock()
	return slices.ContainsFunc(all, func(s *slot) bool {
		// One that is locked is starting or ending, which may take long.
		if !s.mu.TryLock() {
			return false
		}
		defer p.unlock(s)
		return s.provider == provider && s.stopIfIdle()
	})
}
