package progress

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

type screen interface {
	io.Writer
	Size() (width, height int)
}

// live redraws the steps in flight at the bottom of the screen. A cursor cannot reach what has
// scrolled away, so that part always fits the window, and a step that has ended is written once,
// whole, above it.
type live struct {
	screen screen
	stop   func()
	// turn is held by whoever writes to the screen. Events are taken in meanwhile.
	turn sync.Mutex

	mu     sync.Mutex
	tree   *tree
	notice string
	// first is the run's first event, until the title is written.
	first *eventv1.Event
	// redrawn holds the lines that the next frame replaces.
	redrawn []string
}

func startLive(screen screen) *live {
	l := &live{screen: screen, tree: newTree()}
	done := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		for frames := time.Tick(frameTime); ; {
			select {
			case <-frames:
				l.turn.Lock()
				l.paint(time.Now(), passing)
				l.turn.Unlock()
			case <-done:
				return
			}
		}
	})
	l.stop = func() {
		close(done)
		painter.Wait()
	}
	return l
}

func (l *live) Show(event *eventv1.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.GetRunStarted() != nil {
		l.first = event
	}
	l.tree.apply(event)
}

func (l *live) Connection(lost error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notice = ""
	if lost != nil {
		l.notice = "lost the server, reconnecting"
	}
}

func (l *live) Aside(use func()) {
	l.turn.Lock()
	defer l.turn.Unlock()
	l.paint(time.Now(), clearing)
	use()
}

func (l *live) Close() {
	l.stop()
	l.notice = "not finished"
	l.paint(time.Now(), closing)
}

// occasion says what becomes of the steps in flight in a frame.
type occasion int

const (
	// passing draws them to be redrawn, clearing leaves them out, and closing writes them to stay.
	passing occasion = iota
	clearing
	closing
)

func (l *live) paint(now time.Time, occasion occasion) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run := &l.tree.run
	if run.start.IsZero() {
		return
	}
	width, height := l.screen.Size()
	// The last column stays free, because terminals differ on where a full line leaves the cursor.
	p := pen{width: max(min(width-1, widest), 1), now: now}

	var staying, moving []string
	if l.first != nil {
		staying, l.first = p.title(l.first), nil
	}
	for len(run.children) > 0 && (occasion == closing || run.children[0].state != running) {
		staying = append(staying, p.step(run.children[0])...)
		run.children = run.children[1:]
	}
	switch occasion {
	case closing:
		staying = append(staying, "", p.status(run, l.notice))
	case passing:
		// The cursor rests on a line of its own.
		p.rows = max(height-1, 1)
		for _, step := range run.children {
			if !l.tree.inheriting {
				moving = append(moving, p.step(step)...)
			}
		}
		moving = fold(append(moving, "", p.status(run, cmp.Or(l.notice, l.tree.standing))), p.rows)
	}
	l.write(staying, moving, p, width)
}

// fold keeps the first line, which names the step, and as many of the last as fit.
func fold(lines []string, rows int) []string {
	switch {
	case len(lines) <= rows:
		return lines
	case rows < 5:
		return lines[len(lines)-rows:]
	default:
		return slices.Concat([]string{lines[0], terminal.Faint.Render("  ⋮")}, lines[len(lines)-rows+2:])
	}
}

func (l *live) write(staying, moving []string, p pen, width int) {
	// A window that has narrowed has wrapped the old lines onto more rows.
	rows := 0
	for _, line := range l.redrawn {
		rows += max((ansi.StringWidth(line)+width-1)/width, 1)
	}
	var frame strings.Builder
	frame.WriteString(ansi.SetModeSynchronizedOutput + "\r")
	if rows > 0 {
		frame.WriteString(ansi.CursorUp(rows))
	}
	lines := slices.Concat(staying, moving)
	for i, line := range lines {
		lines[i] = p.fit(line)
		frame.WriteString(lines[i] + ansi.EraseLineRight + "\n")
	}
	frame.WriteString(ansi.EraseScreenBelow + ansi.ResetModeSynchronizedOutput)
	l.redrawn = lines[len(staying):]
	_, _ = io.WriteString(l.screen, frame.String())
}
