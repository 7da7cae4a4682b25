package mesh

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestMetricsBeyondLoopbackNeedTLSAndAToken(t *testing.T) {
	t.Setenv(metricsVariable, "")
	strict, settings := exposure{log: slog.New(slog.DiscardHandler)}, config.Default()
	settings.Telemetry.Metrics.Address = ":0"
	_, _, err := serveMetrics(t.Context(), settings, nil, strict)
	require.ErrorContains(t, err, "--insecure")

	require.Error(t, strict.checkMetrics(":0", true, false))
	require.Error(t, strict.checkMetrics(":0", false, true))
	require.NoError(t, strict.checkMetrics(":0", true, true))
	require.NoError(t, exposure{true, strict.log}.checkMetrics(":0", false, false))

	settings.Telemetry.Metrics = config.Metrics{Address: "127.0.0.1:0", TokenEnv: metricsVariable}
	_, _, err = serveMetrics(t.Context(), settings, nil, strict)
	assert.ErrorContains(t, err, "which is not set")
}
