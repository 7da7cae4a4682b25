package config

import (
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// TicketLife is how long after its issue a request can start an attempt at a call.
const TicketLife = 8 * time.Second

// Cluster is for services that run alone, with several replicas.
type Cluster struct {
	// FailoverAfter is how long a broker or a gateway may be silent, while another answers, before its calls
	// count as cut off and its sandboxes move.
	FailoverAfter units.Duration `yaml:"failover_after"`
	// AbandonAfter takes its place for a sandbox with files that no checkpoint has.
	AbandonAfter units.Duration `yaml:"abandon_after"`
	// Replicas is how many NATS servers keep each new stream. 0 means 3 in a NATS cluster, and else 1.
	Replicas int `yaml:"replicas" min:"0"`
}

func defaultCluster() Cluster {
	return Cluster{FailoverAfter: units.Duration(TicketLife + 2*time.Second), AbandonAfter: units.Duration(10 * time.Minute)}
}

// CheckYAML refuses a failover that could come before a frozen replica has refused what it was sent.
func (c *Cluster) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if least := defaultCluster().FailoverAfter; c.FailoverAfter < least {
		problems.Add(node.At("failover_after"), "failover_after must be at least %s, or a call could start late at a replica that was given up", time.Duration(least))
	}
	if c.AbandonAfter < c.FailoverAfter {
		problems.Add(node.At("abandon_after"), "abandon_after must be at least failover_after")
	}
	if c.Replicas > 5 {
		problems.Add(node.At("replicas"), "JetStream keeps at most 5 replicas")
	}
}
