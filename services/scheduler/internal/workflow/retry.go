package workflow

import (
	"cmp"
	"math"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/expr"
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
	Attempts int32           `yaml:"attempts" default:"1" min:"1" doc:"How many attempts there may be, the first included."`
	Backoff  string          `yaml:"backoff" oneof:"exponential linear fixed" default:"exponential" doc:"How the pause grows."`
	Delay    units.Duration  `yaml:"delay" default:"1s" doc:"The first pause."`
	MaxDelay *units.Duration `yaml:"max_delay" doc:"The longest pause. The default is 30s, or delay if that is longer."`
	If       *yamldoc.Node   `yaml:"if" is:"condition" doc:"Whether to try again. It can read error."`
}

func (p *parser) retry(spec *retrySpec, at place) Retry {
	if spec == nil {
		return Retry{Attempts: 1}
	}
	longest := *cmp.Or(spec.MaxDelay, new(max(spec.Delay, units.Duration(30*time.Second))))
	return Retry{
		Attempts: spec.Attempts, Backoff: spec.Backoff,
		Delay: time.Duration(spec.Delay), MaxDelay: time.Duration(longest), If: p.condition(spec.If, at.with("error")),
	}
}
