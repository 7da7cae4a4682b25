package modelport

import (
	"net/http"
	"sync"
	"sync/atomic"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Meter sums what a command's calls consume, and may bound their number.
type Meter struct {
	mu         sync.Mutex
	total      *corev1.Usage
	overBudget atomic.Bool
	// calls counts those that a model has begun to answer or may yet, and most is 0 for no bound.
	calls, most int
	outOfCalls  bool
}

// Limit has the port refuse a command's calls once models have answered so many.
func (m *Meter) Limit(calls int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.most = calls
}

// OutOfCalls reports whether any call was refused for that limit.
func (m *Meter) OutOfCalls() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.outOfCalls
}

// begin counts a call, unless it is one too many.
func (m *Meter) begin() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.most > 0 && m.calls >= m.most {
		m.outOfCalls = true
		return false
	}
	m.calls++
	return true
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

// watched tells a meter the status of a call that it has counted.
type watched struct {
	http.ResponseWriter
	meter *Meter
}

func (w watched) WriteHeader(status int) {
	if status == http.StatusPaymentRequired {
		w.meter.overBudget.Store(true)
	}
	if status != http.StatusOK {
		w.meter.mu.Lock()
		w.meter.calls--
		w.meter.mu.Unlock()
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
