package dialogue

import (
	"bytes"
	"io"
	"sync"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// Lines returns a writer that gives each whole line which is not blank to take, which must not keep it.
func Lines(limit units.Size, take func(line []byte) error) io.Writer {
	return &lines{limit: limit, take: take}
}

type lines struct {
	limit units.Size
	take  func([]byte) error
	start []byte
}

func (l *lines) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if l.start = append(l.start, piece...); units.Size(len(l.start)) > l.limit {
			return 0, &Failure{Code: fault.TooLarge, Message: config.TooLarge("a line to the run", "step_output", l.limit).Error()}
		}
		if piece[len(piece)-1] != '\n' {
			break
		}
		line := bytes.ToValidUTF8(bytes.TrimSpace(l.start), []byte("\uFFFD"))
		if l.start = nil; len(line) > 0 {
			if err := l.take(line); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

// Outbox is a reader of the lines that are put in it, for a command that may be slow to read them.
type Outbox struct {
	mu     sync.Mutex
	filled sync.Cond
	data   bytes.Buffer
	closed bool
}

// NewOutbox returns an empty one.
func NewOutbox() *Outbox {
	o := &Outbox{}
	o.filled.L = &o.mu
	return o
}

// Put adds a line, unless it is empty. It does not block.
func (o *Outbox) Put(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if line != "" && !o.closed {
		o.data.WriteString(line + "\n")
		o.filled.Signal()
	}
}

// Close has the reader end once it has all that was put.
func (o *Outbox) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.filled.Broadcast()
}

func (o *Outbox) Read(into []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.data.Len() == 0 && !o.closed {
		o.filled.Wait()
	}
	return o.data.Read(into)
}
