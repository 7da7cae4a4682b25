package workflow

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestAProgramsPathsReachItsOutputAndItsSteps(t *testing.T) {
	program, err := Parse(`
name: program
redact: {paths: [steps.main.address, steps.lookup.card]}
steps: [{id: main, code: {language: python, bundle: pass}}]
output: ${{ steps.main }}
`, config.Default().Limits, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"output.address", "steps.lookup.card", "steps.main.address"}, program.Redaction.GetPaths())
}
