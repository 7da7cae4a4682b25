package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestDoctorCondemnsNoDriverThatItHasNotTried(t *testing.T) {
	sandboxes := config.Sandboxes{
		Docker: &config.Docker{},
		E2B:    &config.E2B{Hosted: config.Hosted{APIKeyEnv: "FIRST_KEY"}},
		Vercel: &config.Vercel{Hosted: config.Hosted{APIKeyEnv: "SECOND_KEY"}},
	}
	t.Setenv("FIRST_KEY", "key")
	t.Setenv("SECOND_KEY", "key")
	for _, sandboxes.Default = range []string{config.DockerDriver, config.E2BDriver, config.VercelDriver} {
		var report checkup
		require.NoError(t, report.examineDrivers(sandboxes, false))
		assert.Contains(t, report[0][1], sandboxes.Default+" was not tried")
	}

	sandboxes.Default = config.NativeDriver
	assert.ErrorContains(t, new(checkup).examineDrivers(sandboxes, false), "native, cannot work")
	for _, variable := range []string{"SECOND_KEY", "FIRST_KEY"} {
		t.Setenv(variable, "")
		assert.ErrorContains(t, new(checkup).examineDrivers(sandboxes, true), "set "+variable)
	}
}
