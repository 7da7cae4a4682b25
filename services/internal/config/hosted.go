package config

import (
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// A lease must outlast a few slow calls, and fit in a session of each vendor's smallest plan.
const (
	shortestLease = units.Duration(30 * time.Second)
	longestLease  = units.Duration(30 * time.Minute)
)

// Hosted are the settings of every driver whose sandboxes a vendor runs.
type Hosted struct {
	// APIKeyEnv names the variable that holds the key. It is required.
	APIKeyEnv string `yaml:"api_key_env"`
	// BaseURL is where the API starts. The default is the vendor's own.
	BaseURL string `yaml:"base_url"`
	// Image is for a sandbox that names none. The default is the vendor's own.
	Image string `yaml:"image"`
	// Lease is how long the vendor keeps a sandbox running after it last heard from the broker. The
	// default is 5m.
	Lease units.Duration `yaml:"lease"`
}

// check quotes no value that may be a key.
func (h *Hosted) check(node *yamldoc.Node, problems *yamldoc.Problems, usual string) {
	if !variablePattern.MatchString(h.APIKeyEnv) || randomPattern.MatchString(h.APIKeyEnv) {
		problems.Add(node.At("api_key_env"), `api_key_env must be a variable's name, like %s, with no "$"; the key itself goes in that variable`, usual)
	}
	if _, err := ParseBaseURL(h.BaseURL); err != nil && h.BaseURL != "" {
		problems.Add(node.At("base_url"), "base_url %v", err)
	}
	if at := node.Field("lease").Value; at != nil && (h.Lease < shortestLease || h.Lease > longestLease) {
		problems.Add(at, "lease must be from 30s to 30m")
	}
}
