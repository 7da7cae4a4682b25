package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func TestEachPatternIsAFileThatAUserCouldCopy(t *testing.T) {
	check := checker(t)
	require.Len(t, workflow.Patterns(), 8)
	for name, pattern := range workflow.Patterns() {
		assert.Equal(t, read(t, "patterns/"+name+".yaml"), pattern.Source)
		assert.NoError(t, check(pattern.Source), name)
		assert.NotNil(t, pattern.Definition.InputSchema, name)
		_, err := workflow.Parse("name: my-"+pattern.Source[len("name: pattern-"):], limits, nil)
		assert.NoError(t, err, name)
	}
}
