package config

import (
	"regexp"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Quotas keep one tenant from using up a mesh.
type Quotas struct {
	// Default is the quota of every tenant that Tenants does not name.
	Default Quota `yaml:"default"`
	// Tenants are quotas by tenant. Each takes the place of Default whole.
	Tenants map[string]Quota `yaml:"tenants"`
}

// Quota is one tenant's. Zero is no limit of that kind.
type Quota struct {
	// RequestsPerSecond is the steady rate of calls that each service takes.
	RequestsPerSecond float64 `yaml:"requests_per_second" min:"0.001"`
	// RequestBurst is how many may come at once. The default is a second's worth.
	RequestBurst int `yaml:"request_burst" min:"1"`
	// UnfinishedRuns counts those at the top.
	UnfinishedRuns  int `yaml:"unfinished_runs" min:"1"`
	DirectSandboxes int `yaml:"direct_sandboxes" min:"1"`
}

// CheckYAML checks that each tenant could exist.
func (*Quotas) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, tenant := range node.Entries("tenants") {
		checkTenant(tenant.Key, problems)
	}
}

// CheckYAML refuses a burst that would limit nothing.
func (*Quota) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if isSet(node, "request_burst") && !isSet(node, "requests_per_second") {
		problems.Add(node.At("request_burst"), "request_burst needs requests_per_second")
	}
}

// Of returns a tenant's quota, and the config key that sets it.
func (q *Quotas) Of(tenant string) (quota Quota, key string) {
	if own, ok := q.Tenants[tenant]; ok {
		return own, "quotas.tenants." + tenant
	}
	return q.Default, "quotas.default"
}

var tenantPattern = regexp.MustCompile(`^[a-z0-9_-]+$`)

func checkTenant(name *yamldoc.Node, problems *yamldoc.Problems) {
	if !tenantPattern.MatchString(name.Text) {
		problems.Add(name, "%s cannot be a tenant's name, which has only a-z, 0-9, _ and -", name)
	}
}
