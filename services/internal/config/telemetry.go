package config

import (
	"net"
	"net/url"
	"strconv"

	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Telemetry turns on traces and metrics.
type Telemetry struct {
	// Traces is nil when they are off.
	Traces  *Traces `yaml:"traces"`
	Metrics Metrics `yaml:"metrics"`
}

func defaultTelemetry() Telemetry { return Telemetry{} }

// CheckYAML refuses a bare `traces:`, of which nobody can tell whether it means on or off.
func (t *Telemetry) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if traces := node.Field("traces").Value; traces != nil && traces.Kind == yamldoc.Null {
		problems.Add(traces, "traces is empty; write `traces: {}` to turn them on, or leave the key out")
	}
}

// Traces says where runs' spans go. What it leaves out comes from the OTEL_EXPORTER_OTLP_* variables.
type Traces struct {
	// Endpoint is the URL of an OTLP collector.
	Endpoint string `yaml:"endpoint"`
	Protocol string `yaml:"protocol" oneof:"grpc http/protobuf http/json"`
	// Content adds prompts, answers, arguments, results and errors' messages, redacted as events are.
	Content bool `yaml:"content"`
	// Sample is the share of traces that are sent. Without it all are.
	Sample *float64 `yaml:"sample" min:"0"`
}

// CheckYAML refuses an endpoint in whose place the exporters would quietly take their default.
func (t *Traces) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	switch endpoint, err := url.Parse(t.Endpoint); {
	case t.Endpoint == "":
	case err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		problems.Add(node.At("endpoint"), "endpoint must be a URL like http://127.0.0.1:4318, for gRPC too; https means TLS")
	case endpoint.User != nil || endpoint.RawQuery != "":
		problems.Add(node.At("endpoint"), "endpoint can have no user or query; give credentials in OTEL_EXPORTER_OTLP_HEADERS")
	}
	if t.Sample != nil && *t.Sample > 1 {
		problems.Add(node.At("sample"), "sample is a share, from 0 to 1")
	}
}

// Keeps reports whether a trace is sent. That follows from its id alone, so every service agrees.
func (t *Traces) Keeps(traceID string) bool {
	return t.Sample == nil || event.TraceRank(traceID) < *t.Sample
}

// Metrics is the listener that Prometheus scrapes.
type Metrics struct {
	// Address is HOST:PORT. Without it, or RUNMESH_METRICS_ADDR, nothing is counted.
	Address string `yaml:"address"`
	// TokenEnv names the variable with the bearer token that a scraper must send.
	TokenEnv string `yaml:"token_env"`
}

// CheckYAML refuses an address that has no port.
func (m *Metrics) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	_, port, _ := net.SplitHostPort(m.Address)
	if _, err := strconv.ParseUint(port, 10, 16); m.Address != "" && err != nil {
		problems.Add(node.At("address"), "address must be HOST:PORT, like 127.0.0.1:7780")
	}
}
