package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestRetentionIsForEverUnlessItIsSet(t *testing.T) {
	assert.Zero(t, config.Default().Retention.EndedRuns)
	loaded, err := config.Load(write(t, "retention: {ended_runs: 30d}"))
	require.NoError(t, err)
	assert.EqualValues(t, 30*24*time.Hour, loaded.Retention.EndedRuns)

	for setting, want := range map[string]string{
		"ended_runs: 0s":   "ended_runs must be at least 1s; leave it out to keep runs for ever",
		"rate: 0":          "rate must be at least 1",
		"deleted_keys: 1m": "deleted_keys must be at least 1h",
	} {
		_, err := config.Load(write(t, "retention: {"+setting+"}"))
		assert.ErrorContains(t, err, want)
	}
}
