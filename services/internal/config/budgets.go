package config

import (
	"time"
	_ "time/tzdata" // A container may have no zones of its own.

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Budgets cap what each tenant's model calls may consume in a day.
type Budgets struct {
	// Daily is the budget of every tenant that Tenants does not name. Nil is no cap.
	Daily *Budget `yaml:"daily"`
	// Tenants are daily budgets by tenant.
	Tenants map[string]Budget `yaml:"tenants"`
	// Timezone says when a day begins. The default is UTC.
	Timezone string `yaml:"timezone"`
}

// Budget is a hard cap, as the config and workflow files write it. Nil is no cap of that kind.
type Budget struct {
	USD    *float64 `yaml:"usd" min:"0" doc:"The most US dollars that model calls may cost."`
	Tokens *int64   `yaml:"tokens" min:"0" doc:"The most tokens that model calls may consume, input and output together."`
}

// CheckYAML refuses a budget that caps nothing.
func (*Budget) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if !isSet(node, "usd") && !isSet(node, "tokens") {
		problems.Add(node, "a budget needs usd, tokens or both")
	}
}

// CheckYAML checks the time zone, and that each tenant could exist.
func (b *Budgets) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, tenant := range node.Entries("tenants") {
		checkTenant(tenant.Key, problems)
	}
	if _, err := time.LoadLocation(b.Timezone); err != nil || b.Timezone == "Local" {
		problems.Add(node.At("timezone"), "unknown time zone %s; write it like Europe/Berlin", node.At("timezone"))
	}
}

// DailyOf returns a tenant's budget, or nil.
func (b *Budgets) DailyOf(tenant string) *Budget {
	if own, ok := b.Tenants[tenant]; ok {
		return &own
	}
	return b.Daily
}
