// Package breaker keeps track of which models are failing, so that aliases try others first.
package breaker

import (
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
)

// Breaker is one model's. It is safe for concurrent use, and a nil one is always closed.
type Breaker struct {
	settings config.Breaker

	mu       sync.Mutex
	failures int
	// until is zero while the breaker is closed.
	until time.Time
	// asked is the end of the wait that the provider has asked for.
	asked time.Time
}

// New returns a closed breaker.
func New(settings config.Breaker) *Breaker {
	return &Breaker{settings: settings}
}

// Admits reports whether a call should try the model. An open breaker admits one for each cooldown.
func (b *Breaker) Admits(now time.Time) bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Before(b.until) {
		return false
	}
	if !b.until.IsZero() {
		b.until = now.Add(time.Duration(b.settings.Cooldown))
	}
	return true
}

// Answered closes the breaker.
func (b *Breaker) Answered() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures, b.until, b.asked = 0, time.Time{}, time.Time{}
}

// Failed counts a passing failure. A provider that asks for a wait opens the breaker for that long.
func (b *Breaker) Failed(now time.Time, wait time.Duration) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked = now.Add(wait)
	if b.failures++; b.failures >= b.settings.Failures {
		wait = max(wait, time.Duration(b.settings.Cooldown))
	}
	if wait > 0 {
		b.until = now.Add(wait)
	}
}

// OpenUntil returns when the breaker next admits a call, or zero if it does now.
func (b *Breaker) OpenUntil(now time.Time) time.Time {
	if b == nil {
		return time.Time{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Before(b.until) {
		return b.until
	}
	return time.Time{}
}

// Asked returns what is left of the wait that the provider has asked for.
func (b *Breaker) Asked(now time.Time) time.Duration {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(b.asked.Sub(now), 0)
}
