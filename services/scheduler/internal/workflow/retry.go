package workflow

import (
	"cmp"
	"math"
	"time"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Retry says how often something that fails is tried, and with what pauses.
type Retry struct {
	Attempts int32
	// Backoff is "exponential", "linear" or "fixed".
	Backoff  string
	Delay    time.Duration
	MaxDelay time.Duration
	// If is nil when any error that can be retried is.
	If *expr.Template
}

// Pause returns the pause after a number of failures, given a jitter from 0 to 1 that adds up to a
// quarter.
func (r Retry) Pause(failures int32, jitter float64) time.Duration {
	growth := 1.0
	switch r.Backoff {
	case "exponential":
		growth = math.Pow(2, float64(min(failures-1, 64)))
	case "linear":
		growth = float64(failures)
	}
	return time.Duration(min(float64(r.Delay)*growth*(1+jitter/4), float64(r.MaxDelay))).Truncate(time.Millisecond)
}

type retrySpec struct {
	Attempts *int32          `yaml:"attempts"`
	Backoff  string          `yaml:"backoff"`
	Delay    *units.Duration `yaml:"delay"`
	MaxDelay *units.Duration `yaml:"max_delay"`
	If       *yamldoc.Node   `yaml:"if"`
}

// CheckYAML implements yamldoc.Checker.
func (s *retrySpec) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	checkPositive(node, "attempts", s.Attempts, problems)
	checkChoice(node, "backoff", s.Backoff, []string{"exponential", "linear", "fixed"}, problems)
}

func (p *parser) retry(spec *retrySpec, at place) Retry {
	if spec == nil {
		return Retry{Attempts: 1}
	}
	delay := *cmp.Or(spec.Delay, new(units.Duration(time.Second)))
	longest := *cmp.Or(spec.MaxDelay, new(max(delay, units.Duration(30*time.Second))))
	return Retry{
		Attempts: *cmp.Or(spec.Attempts, new(int32(1))), Backoff: cmp.Or(spec.Backoff, "exponential"),
		Delay: time.Duration(delay), MaxDelay: time.Duration(longest), If: p.condition(spec.If, at.with("error")),
	}
}
