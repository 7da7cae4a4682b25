package progress

import (
	"strings"

	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// tailBytes is more than the few lines that are shown can hold.
const tailBytes = 16 << 10

// tail keeps the end of a command's output, however much it writes.
type tail struct {
	text         string
	droppedLines int
}

func (t *tail) add(piece string) {
	t.text += piece
	if cut := len(t.text) - tailBytes; cut > 0 {
		t.droppedLines += strings.Count(t.text[:cut], "\n")
		t.text = strings.Clone(t.text[cut:])
	}
}

// settle replaces what was streamed, which may have holes, with the final result.
func (t *tail) settle(result commandResult) {
	*t = tail{}
	t.add(result.Stdout)
	if t.text != "" && result.Stderr != "" && !strings.HasSuffix(t.text, "\n") {
		t.add("\n")
	}
	t.add(result.Stderr)
}

// last returns the last lines, and how many came before them.
func (t *tail) last(count int) (lines []string, earlier int) {
	lines = terminal.Lines(t.text)
	cut := max(len(lines)-count, 0)
	return lines[cut:], t.droppedLines + cut
}
