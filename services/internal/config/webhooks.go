package config

import (
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Webhooks says how events are sent out.
type Webhooks struct {
	// Timeout is how long an endpoint has to answer.
	Timeout units.Duration `yaml:"timeout"`
	// Backoff is the pause after an event's first failed attempt. Each later one is twice as long, up to MaxBackoff.
	Backoff    units.Duration `yaml:"backoff"`
	MaxBackoff units.Duration `yaml:"max_backoff"`
	// RetryFor is how long after an event happened it may be tried again. Each gets one attempt, whatever its age.
	RetryFor units.Duration `yaml:"retry_for"`
	// Concurrency is how many requests one webhook may have in flight.
	Concurrency int `yaml:"concurrency"`
	// MaxFailures is how many failures one webhook keeps.
	MaxFailures int `yaml:"max_failures"`
}

func defaultWebhooks() Webhooks {
	return Webhooks{
		Timeout: units.Duration(15 * time.Second), Backoff: units.Duration(5 * time.Second), MaxBackoff: units.Duration(time.Hour),
		RetryFor: units.Duration(24 * time.Hour), Concurrency: 8, MaxFailures: 1000,
	}
}

// CheckYAML refuses settings with which nothing would be sent, or an endpoint would get no rest.
func (w *Webhooks) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if time.Duration(w.Timeout) < time.Millisecond {
		problems.Add(node.At("timeout"), "timeout must be at least 1ms")
	}
	if time.Duration(w.Backoff) < time.Millisecond {
		problems.Add(node.At("backoff"), "backoff must be at least 1ms")
	}
	if w.MaxBackoff < w.Backoff {
		problems.Add(node.At("max_backoff"), "max_backoff must be at least backoff, which is %s", time.Duration(w.Backoff))
	}
	if w.Concurrency < 1 {
		problems.Add(node.At("concurrency"), "concurrency must be at least 1")
	}
	if w.MaxFailures < 1 {
		problems.Add(node.At("max_failures"), "max_failures must be at least 1")
	}
}
