package modelport

import (
	"net/http"
	"sync"
	"sync/atomic"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Meter sums what a command's calls consume.
type Meter struct {
	mu         sync.Mutex
	total      *corev1.Usage
	overBudget atomic.Bool
}

// Take returns what has been consumed since it was last called, or nil if no call has reported anything.
func (m *Meter) Take() (total *corev1.Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	total, m.total = m.total, nil
	return total
}

// OverBudget reports whether any call was refused for a budget.
func (m *Meter) OverBudget() bool {
	return m.overBudget.Load()
}

// watched tells a meter of a reply's status.
type watched struct {
	http.ResponseWriter
	meter *Meter
}

func (w watched) WriteHeader(status int) {
	if status == http.StatusPaymentRequired {
		w.meter.overBudget.Store(true)
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (w watched) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (m *Meter) add(more *corev1.Usage) {
	if more == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = event.Sum(m.total, more)
}
