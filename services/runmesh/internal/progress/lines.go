package progress

import (
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// lineBuffer cuts deltas into whole lines. It counts lines, not bytes, because a final result
// has U+FFFD in place of the bytes that were not UTF-8.
type lineBuffer struct {
	received int64
	lines    int
	partial  strings.Builder
}

// add returns the lines that a delta completes. After a gap it leaves all to the final result.
func (b *lineBuffer) add(delta *eventv1.OutputDelta) (complete string) {
	if delta.GetOffset() != b.received {
		return ""
	}
	b.received += int64(len(delta.GetData()))
	piece := string(delta.GetData())
	end := strings.LastIndexByte(piece, '\n') + 1
	if end > 0 {
		complete = b.partial.String() + piece[:end]
		b.lines += strings.Count(piece, "\n")
		b.partial.Reset()
	}
	b.partial.WriteString(piece[end:])
	return complete
}

// rest returns what the whole output has beyond the lines so far.
func (b *lineBuffer) rest(whole string) string {
	for range b.lines {
		_, whole, _ = strings.Cut(whole, "\n")
	}
	if whole == "" {
		return b.partial.String()
	}
	return whole
}
