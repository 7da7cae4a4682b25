// Package config reads the server's config file.
package config

import (
	"path/filepath"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// DefaultFile is the config file that commands load from the current folder when none is named.
const DefaultFile = "runmesh.yaml"

// Config is the whole file. Every service reads the same one and takes its own part.
type Config struct {
	Models    Models    `yaml:"models"`
	Budgets   Budgets   `yaml:"budgets"`
	Quotas    Quotas    `yaml:"quotas"`
	CORS      CORS      `yaml:"cors"`
	Sandboxes Sandboxes `yaml:"sandboxes"`
	Egress    Egress    `yaml:"egress"`
	Workers   Workers   `yaml:"workers"`
	Retention Retention `yaml:"retention"`
	Events    Events    `yaml:"events"`
	Redact    Redact    `yaml:"redact"`
	Webhooks  Webhooks  `yaml:"webhooks"`
	Telemetry Telemetry `yaml:"telemetry"`
	TLS       TLS       `yaml:"tls"`
	Cluster   Cluster   `yaml:"cluster"`
	Capacity  Capacity  `yaml:"capacity"`
	Limits    Limits    `yaml:"limits"`
	// DrainTimeout is how long a service that is told to stop lets calls in flight finish.
	DrainTimeout units.Duration `yaml:"drain_timeout"`

	// Dir is the file's folder, from which the relative paths in it start.
	Dir string
}

// Events bounds the public EVENTS stream, and the records of model calls. Older events stay
// readable through the API.
type Events struct {
	// MaxAge is how long the stream keeps an event.
	MaxAge units.Duration `yaml:"max_age"`
	// MaxCount is how many events it keeps. Each distinct subject costs the NATS server memory.
	MaxCount int64 `yaml:"max_count"`
}

// CheckYAML refuses bounds that would keep nothing.
func (e *Events) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if time.Duration(e.MaxAge) < time.Second {
		problems.Add(node.At("max_age"), "max_age must be at least 1s")
	}
	if e.MaxCount < 1 {
		problems.Add(node.At("max_count"), "max_count must be at least 1")
	}
}

// Default returns the config of a server that has no file.
func Default() *Config {
	return &Config{
		Models:       defaultModels(),
		Webhooks:     defaultWebhooks(),
		Telemetry:    defaultTelemetry(),
		Sandboxes:    defaultSandboxes(),
		Workers:      defaultWorkers(),
		Retention:    defaultRetention(),
		Events:       Events{MaxAge: units.Duration(7 * 24 * time.Hour), MaxCount: 500_000},
		Cluster:      defaultCluster(),
		Capacity:     defaultCapacity(),
		Limits:       defaultLimits(),
		DrainTimeout: units.Duration(5 * time.Second),
	}
}

// Load reads a file over the defaults. Its error lists every mistake with its line and column.
func Load(path string) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	config := Default()
	config.Dir = dir
	if err := yamldoc.ReadFile(path, config); err != nil {
		return nil, err
	}
	return config, nil
}

// Path resolves a path that the file holds.
func (c *Config) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
