package pattern

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStarStandsForAnyText(t *testing.T) {
	for pattern, want := range map[string]bool{
		"a/b/c": true, "*": true, "a/*": true, "*c": true, "a*b*c": true, "a/b/c*": true, "**": true,
		"": false, "a/b": false, "b*": false, "*b": false, "a*c*c": false, "a/b/*/c": false,
	} {
		assert.Equal(t, want, Match(pattern, "a/b/c"), pattern)
	}
}

func TestTheMostExactPatternSortsLast(t *testing.T) {
	patterns := []string{"a/b", "*", "a/b*", "a/*"}
	slices.SortFunc(patterns, ByExactness)
	assert.Equal(t, []string{"*", "a/*", "a/b*", "a/b"}, patterns)
}
