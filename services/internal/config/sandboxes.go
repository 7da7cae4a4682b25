package config

// Sandboxes configures the sandbox-broker.
type Sandboxes struct {
	// Default is the driver of a workflow that names none.
	Default string `yaml:"default"`
	// AllowLocal turns on the local driver, which runs commands on the host with no isolation.
	AllowLocal bool `yaml:"allow_local"`
}

func defaultSandboxes() Sandboxes {
	return Sandboxes{Default: "native"}
}
