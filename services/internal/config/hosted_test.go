package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
)

func TestHostedDriversAreSetUp(t *testing.T) {
	loaded, err := config.Load(write(t, `sandboxes:
  e2b: {api_key_env: E2B_API_KEY, lease: 1m, desktop_image: screen}
  vercel: {api_key_env: VERCEL_TOKEN, team: team_a, project: prj_b}`))
	require.NoError(t, err)
	assert.Equal(t, &config.E2B{Hosted: config.Hosted{APIKeyEnv: "E2B_API_KEY", Lease: units.Duration(time.Minute)}, DesktopImage: "screen"}, loaded.Sandboxes.E2B)
	assert.Equal(t, &config.Vercel{Hosted: config.Hosted{APIKeyEnv: "VERCEL_TOKEN"}, Team: "team_a", Project: "prj_b"}, loaded.Sandboxes.Vercel)
}

func TestAHostedDriversMistakesAreNamedWithoutItsKey(t *testing.T) {
	const key = "e2b_0123456789abcdef0123456789abcdef01234567"
	for settings, want := range map[string]string{
		"e2b: {image: base}":                          "api_key_env must be a variable's name, like E2B_API_KEY",
		"e2b: {api_key_env: $KEY}":                    "api_key_env must be",
		"e2b: {api_key_env: " + key + "}":             "the key itself goes in that variable",
		"e2b: {api_key_env: KEY, base_url: nowhere}":  "base_url ",
		"e2b: {api_key_env: KEY, sandbox_url: 'a b'}": "sandbox_url ",
		"e2b: {api_key_env: KEY, lease: 29s}":         "lease must be from 30s to 30m",
		"e2b: {api_key_env: KEY, lease: 31m}":         "lease must be from 30s to 30m",
		"vercel: {api_key_env: KEY, project: prj_b}":  `needs a "team"`,
		"vercel: {api_key_env: KEY, team: team_a}":    `needs a "project"`,
		"default: vercel":                             "the vercel driver is not set up",
	} {
		_, err := config.Load(write(t, "sandboxes: {"+settings+"}"))
		require.ErrorContains(t, err, want, settings)
		assert.NotContains(t, err.Error(), key)
	}
}
