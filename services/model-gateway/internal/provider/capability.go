package provider

import "github.com/runmesh/runmesh/services/internal/config"

// Capabilities are what a model can do. They are shared, so nobody changes them in place.
type Capabilities map[config.Capability]bool

// Has returns a set of capabilities.
func Has(capabilities ...config.Capability) Capabilities {
	can := make(Capabilities, len(config.AllCapabilities))
	for _, capability := range capabilities {
		can[capability] = true
	}
	return can
}
