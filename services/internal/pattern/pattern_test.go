package pattern_test

import (
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/pattern"
)

func TestSizeIsNearThatOfTheCompiledProgram(t *testing.T) {
	for _, expression := range []string{`^[a-z]+@\w+\.com$`, `(.*x){1000}`, `(a{30}|b){30,}`, `^.{1,500}$`} {
		tree, err := syntax.Parse(expression, syntax.Perl)
		require.NoError(t, err)
		program, err := syntax.Compile(tree.Simplify())
		require.NoError(t, err)
		assert.InDelta(t, 1.5, float64(pattern.Size(expression))/float64(len(program.Inst)), 1.1, expression)
	}
	assert.Equal(t, 1<<30, pattern.Size(strings.Repeat("a", 1<<20)))
}
