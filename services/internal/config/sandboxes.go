package config

import (
	"slices"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// The names of the sandbox drivers.
const (
	NativeDriver = "native"
	LocalDriver  = "local"
	DockerDriver = "docker"
	E2BDriver    = "e2b"
	VercelDriver = "vercel"
)

// Drivers lists the names of the sandbox drivers.
var Drivers = []string{NativeDriver, DockerDriver, E2BDriver, VercelDriver, LocalDriver}

// Sandboxes configures the sandbox-broker.
type Sandboxes struct {
	// Default is the driver of a workflow that names none.
	Default string `yaml:"default"`
	// AllowLocal turns on the local driver, which runs commands on the host with no isolation.
	AllowLocal bool `yaml:"allow_local"`
	// Quotas bound, by driver, how many sandboxes a broker has running at once.
	Quotas map[string]int `yaml:"quotas"`
	// LongestLifetime bounds that of a sandbox for direct use.
	LongestLifetime units.Duration `yaml:"longest_lifetime"`
	// ReconcileEvery is the time between two looks for sandboxes that nothing owns.
	ReconcileEvery units.Duration `yaml:"reconcile_every"`

	Native Native `yaml:"native"`
	// Docker, E2B and Vercel are nil for a driver that is not set up.
	Docker *Docker `yaml:"docker"`
	E2B    *E2B    `yaml:"e2b"`
	Vercel *Vercel `yaml:"vercel"`
}

func defaultSandboxes() Sandboxes {
	return Sandboxes{
		Default: NativeDriver, Native: defaultNative(),
		LongestLifetime: units.Duration(24 * time.Hour), ReconcileEvery: units.Duration(5 * time.Minute),
	}
}

// CheckYAML refuses a default or a quota that no run could use.
func (s *Sandboxes) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, quota := range node.Entries("quotas") {
		if name := quota.Key.Text; !slices.Contains(Drivers, name) {
			problems.Add(quota.Key, "unknown sandbox driver %.80q; %s", name, yamldoc.Hint(name, Drivers))
		} else if s.Quotas[name] < 1 {
			problems.Add(quota.Value, "a quota must be at least 1; leave it out for none")
		}
	}
	for key, value := range map[string]units.Duration{"longest_lifetime": s.LongestLifetime, "reconcile_every": s.ReconcileEvery} {
		if time.Duration(value) < time.Second {
			problems.Add(node.At(key), "%s must be at least 1s", key)
		}
	}
	switch {
	case !slices.Contains(Drivers, s.Default):
		problems.Add(node.At("default"), "unknown sandbox driver %.80q; %s", s.Default, yamldoc.Hint(s.Default, Drivers))
	case s.Default == LocalDriver && !s.AllowLocal:
		problems.Add(node.At("default"), "the local driver runs commands on the host with no isolation; add `allow_local: true` to accept that")
	case s.Default == DockerDriver && s.Docker == nil, s.Default == E2BDriver && s.E2B == nil, s.Default == VercelDriver && s.Vercel == nil:
		problems.Add(node.At("default"), "the %s driver is not set up; add its settings as sandboxes.%[1]s", s.Default)
	}
}
