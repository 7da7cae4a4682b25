package journal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func TestAScanReadsFromAnyEventToAnyTailWhateverItHasSeen(t *testing.T) {
	j := open(t, meshtest.New(t).JetStream)
	first := mustAdd(t, j, nil, "a", "b")
	second := mustAdd(t, j, first, "c")
	third := mustAdd(t, j, mustAdd(t, j, second, "d", "e"), "f")
	scanner := j.Scanner()
	for _, tail := range []*journal.Commit{second, first, third, second} {
		for after := range tail.LastSeq() + 2 {
			steps := ""
			for e, err := range scanner.Scan(t.Context(), tail, after) {
				require.NoError(t, err)
				steps += e.GetStep()
			}
			assert.Equal(t, "abcdef"[min(after, tail.LastSeq()):tail.LastSeq()], steps)
		}
	}
}
