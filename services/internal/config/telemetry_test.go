package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestTelemetryIsOffUnlessItIsSet(t *testing.T) {
	assert.Zero(t, config.Default().Telemetry)
	loaded, err := config.Load(write(t, "telemetry: {traces: {}}"))
	require.NoError(t, err)
	assert.Equal(t, &config.Traces{}, loaded.Telemetry.Traces)

	for setting, want := range map[string]string{
		"traces: null":                         "write `traces: {}`",
		"traces: {endpoint: 'localhost:4317'}": "endpoint must be a URL",
		"traces: {endpoint: 'http://a:b@c'}":   "OTEL_EXPORTER_OTLP_HEADERS",
		"traces: {protocol: thrift}":           "http/protobuf",
		"traces: {sample: 10}":                 "from 0 to 1",
		"metrics: {address: localhost}":        "address must be HOST:PORT",
	} {
		_, err := config.Load(write(t, "telemetry: {"+setting+"}"))
		assert.ErrorContains(t, err, want, setting)
	}
}
