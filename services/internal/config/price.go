package config

import (
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Price is what a model costs, in US dollars for a million tokens.
type Price struct {
	Input  float64 `yaml:"input" min:"0"`
	Output float64 `yaml:"output" min:"0"`
	// CacheRead and CacheWrite are Input unless the file sets them.
	CacheRead  float64 `yaml:"cache_read" min:"0"`
	CacheWrite float64 `yaml:"cache_write" min:"0"`
}

// CheckYAML refuses half a price, which would let the other half pass for free.
func (p *Price) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if !isSet(node, "input") || !isSet(node, "output") {
		problems.Add(node, "a price needs both input and output, in US dollars for a million tokens")
	}
	if !isSet(node, "cache_read") {
		p.CacheRead = p.Input
	}
	if !isSet(node, "cache_write") {
		p.CacheWrite = p.Input
	}
}

// PriceOf returns the price of a PROVIDER/MODEL, or nil.
func (m *Models) PriceOf(reference string) *Price {
	if prices := matching(m.Prices, reference); len(prices) > 0 {
		return &prices[len(prices)-1]
	}
	return nil
}

func isSet(node *yamldoc.Node, key string) bool {
	value := node.Field(key).Value
	return value != nil && value.Kind != yamldoc.Null
}
