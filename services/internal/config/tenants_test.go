package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestAQuotaOrOriginThatCouldNeverApplyIsRefused(t *testing.T) {
	for text, problem := range map[string]string{
		"quotas: {tenants: {Acme: {}}}":                                   "cannot be a tenant's name",
		"quotas: {default: {request_burst: 5}}":                           "request_burst needs requests_per_second",
		"quotas: {tenants: {acme: {unfinished_runs: 0}}}":                 "unfinished_runs must be at least 1",
		"cors: {origins: ['https://app.example.com/']}":                   "is not an origin",
		"cors: {origins: ['*']}":                                          "is not an origin",
		"sandboxes: {native: {registries: {ghcr.io: {tenants: [acme]}}}}": "needs username",
	} {
		_, err := config.Load(write(t, text))
		assert.ErrorContains(t, err, problem, text)
	}
}
