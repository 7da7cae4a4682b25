package config

// Egress says where calls on behalf of workflows may go.
type Egress struct{}
