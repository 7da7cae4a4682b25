package progress

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

const (
	// widest keeps prose readable, and a row's figures near its title, in a very wide window.
	widest      = 100
	codeLines   = 4
	outputLines = 6
	frameTime   = 80 * time.Millisecond
)

var levelStyles = map[string]lipgloss.Style{"debug": terminal.Faint, "warn": terminal.Warn, "error": terminal.Bad}

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// pen draws nodes as lines, each of which fits its width.
type pen struct {
	width int
	now   time.Time
	// rows, when set, is how many lines can be seen, so that a frame costs the same however long
	// the run. It is unset for the lines that stay.
	rows int
}

func (p pen) indented(by int) pen {
	p.width = max(p.width-by, 1)
	return p
}

func (p pen) title(started *eventv1.Event) []string {
	lines := []string{p.fit(terminal.Strong.Render(terminal.Line(started.GetWorkflow())) + "  " + terminal.Faint.Render(terminal.Line(started.GetRunId())))}
	lines = append(lines, styled(terminal.Faint, p.wrap(Origin(started.GetRunStarted().GetSource())))...)
	return append(lines, "")
}

func (p pen) step(step *node) []string {
	lines := []string{p.heading(step)}
	lines = append(lines, prefixed("  ", p.indented(2).body(step))...)
	step.prune()
	children, unseen := step.children, 0
	if step.fan.folded() {
		children, unseen = sample(children)
	} else if p.rows > 0 {
		children = children[max(len(children)-p.rows, 0):]
	}
	lines = append(lines, p.branches(children, step.fan.folded() && !step.fan.loop, unseen > 0)...)
	if unseen > 0 {
		lines = append(lines, terminal.Faint.Render("  └ … "+counted(unseen, "more step", "more steps")+" in flight"))
	}
	return append(lines, prefixed("  ", p.indented(2).trouble(step))...)
}

// branches draws the nodes below a step or a sub-agent. With more, the caller draws the last branch.
func (p pen) branches(children []*node, folded, more bool) (lines []string) {
	for i, child := range children {
		branch, trunk := "  ├ ", "  │ "
		if i == len(children)-1 && !more {
			branch, trunk = "  └ ", "    "
		}
		drawn := p.indented(4).child(child, folded)
		lines = append(lines, terminal.Faint.Render(branch)+drawn[0])
		lines = append(lines, prefixed(terminal.Faint.Render(trunk), drawn[1:])...)
	}
	return lines
}

// sample keeps the steps that failed and the first few that are running, and counts the rest.
func sample(steps []*node) (shown []*node, unseen int) {
	room := fewItems
	for _, step := range steps {
		if step.state == running {
			if room--; room < 0 {
				continue
			}
		}
		shown = append(shown, step)
	}
	return shown, max(-room, 0)
}

// child draws a remark, a turn or a nested step. In a folded map, a running step gets a single line.
func (p pen) child(n *node, folded bool) []string {
	switch {
	case n.title == "" && n.detail == "":
		return p.prose(n.text.String())
	case n.title == "":
		return styled(terminal.Accent, p.wrap(n.detail))
	case !n.isStep:
		return p.turn(n)
	case folded && n.state == running:
		return []string{p.heading(n)}
	default:
		return p.step(n)
	}
}

func (p pen) heading(step *node) string {
	return p.row(p.mark(step)+" "+terminal.Strong.Render(step.title), step)
}

// row puts a node's name at the left and its figures at the right. Where both do not fit, the
// tokens give way first, then the name's detail.
func (p pen) row(name string, n *node) string {
	detail := cmp.Or(n.wait, n.activity, n.detail)
	if n.fan != nil {
		detail = terminal.Facts(n.kind, n.fan.String())
	}
	if detail != "" {
		name += "  " + terminal.Faint.Render(detail)
	}
	if n.state == skipped {
		return p.fit(name)
	}
	figures := terminal.Facts(terminal.Usage(&n.usage), p.elapsed(n))
	if ansi.StringWidth(name)+2+ansi.StringWidth(figures) > p.width {
		figures = p.elapsed(n)
	}
	name = p.indented(ansi.StringWidth(figures) + 2).fit(name)
	gap := max(p.width-ansi.StringWidth(name)-ansi.StringWidth(figures), 1)
	return p.fit(name + strings.Repeat(" ", gap) + terminal.Faint.Render(figures))
}

func (p pen) body(n *node) []string {
	lines := p.code(n.code)
	for _, setback := range n.setbacks {
		lines = append(lines, styled(terminal.Warn, p.wrap("↻ "+setback))...)
	}
	for _, note := range n.notes {
		lines = append(lines, styled(levelStyles[note.level], p.wrap(note.text))...)
	}
	if !n.outside {
		lines = append(lines, p.prose(n.text.String())...)
	}
	return append(lines, p.output(&n.output)...)
}

func (p pen) prose(text string) []string {
	return p.wrap(strings.TrimRight(strings.TrimLeft(text, "\n"), " \n"))
}

func (p pen) trouble(n *node) []string {
	if n.state == failed {
		return styled(terminal.Bad, p.wrap(n.trouble))
	}
	return styled(terminal.Warn, p.wrap(n.trouble))
}

func (p pen) code(code string) []string {
	lines := terminal.Lines(strings.TrimSpace(code))
	if len(lines) > codeLines {
		lines = append(lines[:codeLines-1], terminal.Faint.Render(elided(len(lines)-codeLines+1, "more")))
	}
	for i, line := range lines {
		lead := "  "
		if i == 0 {
			lead = terminal.Faint.Render("$ ")
		}
		lines[i] = p.fit(lead + line)
	}
	return lines
}

func (p pen) output(output *tail) []string {
	lines, earlier := output.last(outputLines)
	if earlier > 0 {
		lines[0] = elided(earlier+1, "earlier")
	}
	for i, line := range lines {
		lines[i] = terminal.Faint.Render(p.fit("▏ " + line))
	}
	return lines
}

// status is the last line: how the run stands, and its totals.
func (p pen) status(run *node, notice string) string {
	word := [...]string{running: "running", succeeded: "completed", failed: "failed", cancelled: "cancelled"}[run.state]
	if notice != "" && run.state == running {
		word = terminal.Warn.Render(notice)
	}
	return p.row(p.mark(run)+" "+word, run)
}

func (p pen) mark(n *node) string {
	switch {
	case n.wait != "":
		return terminal.Warn.Render("○")
	case n.state == succeeded:
		return terminal.Good.Render("✓")
	case n.state == failed:
		return terminal.Bad.Render("✗")
	case n.state == cancelled:
		return terminal.Warn.Render("⊘")
	case n.state == skipped:
		return terminal.Faint.Render("-")
	case p.rows == 0:
		return terminal.Warn.Render("○")
	default:
		return terminal.Accent.Render(string(spinner[p.now.UnixMilli()/frameTime.Milliseconds()%int64(len(spinner))]))
	}
}

func (p pen) elapsed(n *node) string {
	if n.kept {
		return "kept"
	}
	if n.state == running {
		return terminal.Duration(p.now.Sub(n.start))
	}
	return terminal.Duration(n.end.Sub(n.start))
}

// wrap breaks prose into lines. It works from the end, and stops once it has all that can be seen.
func (p pen) wrap(text string) []string {
	var lines []string
	for _, paragraph := range slices.Backward(strings.Split(text, "\n")) {
		if text == "" || p.rows > 0 && len(lines) > p.rows {
			break
		}
		for _, line := range slices.Backward(strings.Split(ansi.Wrap(terminal.Line(paragraph), p.width, ""), "\n")) {
			lines = append(lines, p.fit(line))
		}
	}
	slices.Reverse(lines)
	return lines
}

func (p pen) fit(line string) string {
	return ansi.Truncate(line, p.width, "…")
}

func elided(count int, which string) string {
	return "… " + english.Plural(count, which+" line", "")
}

func prefixed(prefix string, lines []string) []string {
	for i := range lines {
		lines[i] = prefix + lines[i]
	}
	return lines
}

func styled(style lipgloss.Style, lines []string) []string {
	for i := range lines {
		lines[i] = style.Render(lines[i])
	}
	return lines
}
