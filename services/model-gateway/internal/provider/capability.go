package provider

import "github.com/runmesh/runmesh/services/internal/config"

// Capabilities are what a model can do. They are shared, so nobody changes them in place.
type Capabilities map[config.Capability]bool
