package progress

import (
	"slices"

	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// subagentLines is how much a frame has of a running sub-agent, so that those side by side are all seen.
const subagentLines = 4

func (p pen) turn(turn *node) []string {
	lines := []string{p.row(terminal.Faint.Render(turn.title), turn)}
	for _, call := range turn.preludes {
		lines = append(lines, p.call(call)...)
	}
	lines = append(lines, p.body(turn)...)
	for _, call := range turn.children {
		lines = append(lines, p.call(call)...)
	}
	if streamed := turn.text.String(); turn.outside && turn.state == running {
		lines = append(lines, p.prose(streamed[min(turn.told, len(streamed)):])...)
	}
	return lines
}

func (p pen) call(call *node) []string {
	if call.title == "" {
		return p.child(call, false)
	}
	inside := p.indented(2)
	return slices.Concat(
		[]string{p.row(p.mark(call)+" "+terminal.Accent.Render(call.title), call)},
		prefixed("  ", inside.body(call)), p.subagent(call), prefixed("  ", inside.trouble(call)),
	)
}

// subagent draws the turns below a `delegate` call: all of them in the lines that stay, and in a
// frame the end of the latest.
func (p pen) subagent(call *node) []string {
	if p.rows == 0 {
		return p.branches(call.children, false, false)
	}
	lines := p.branches(call.children[max(len(call.children)-1, 0):], false, false)
	if len(lines) > subagentLines {
		return slices.Delete(lines, 1, len(lines)-subagentLines+1)
	}
	return lines
}
