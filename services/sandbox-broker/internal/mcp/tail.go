package mcp

import (
	"strings"
	"sync"
)

// tailSize is how many bytes of a stream an error quotes.
const tailSize = 1000

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data[max(len(data)-tailSize, 0):]...)
	t.kept = t.kept[max(len(t.kept)-tailSize, 0):]
	return len(data), nil
}

func (t *tail) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "\uFFFD"))
}
