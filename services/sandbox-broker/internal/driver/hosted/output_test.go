package hosted

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOutputEndsAtItsTrailerWhereverItIsSplit(t *testing.T) {
	const own = "a\x01TOK\x01\n\x01TOKE"
	stream := own + "\x01TOKEN12 34\n" + strings.Repeat("late\n", 8)
	for i := range len(stream) {
		for j := i; j < len(stream); j++ {
			var passed strings.Builder
			o := newOutput(&passed, "TOKEN", nil)
			for _, piece := range []string{stream[:i], stream[i:j], stream[j:]} {
				_, _ = o.Write([]byte(piece))
			}
			require.Equal(t, []any{own, true, "12 34"}, []any{passed.String(), o.completed(), o.trailer}, "split at %d and %d", i, j)
		}
	}
}
