package modelport

import (
	"sync"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Meter sums what a command's calls consume.
type Meter struct {
	mu    sync.Mutex
	total *corev1.Usage
}

// Total returns nil if no call reported any usage.
func (m *Meter) Total() *corev1.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

func (m *Meter) add(more *corev1.Usage) {
	if more == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = event.Sum(m.total, more)
}
