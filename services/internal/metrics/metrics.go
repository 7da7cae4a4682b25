// Package metrics keeps a process's Prometheus series, and bounds how many there are. With metrics off a
// Registry is nil, and so is all that it makes, and their methods do nothing.
package metrics

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	prefix = "runmesh_"
	// mostSeries is how many sets of labels a counter or a histogram tells apart, since users choose the
	// names in them. Later ones have overflow in place of those names.
	mostSeries   = 1000
	overflow     = "(other)"
	longestLabel = 200
)

// closedLabels have few values, which runmesh chooses, and so keep them past mostSeries.
var closedLabels = []string{"outcome", "code", "kind", "type"}

// The buckets of histograms, in seconds.
var (
	// Quick is for what the mesh does by itself.
	Quick = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30}
	// Slow is for what may wait for a model, a tool or a person.
	Slow = []float64{.01, .05, .25, 1, 2.5, 5, 10, 30, 60, 300, 1800, 3 * 3600, 24 * 3600}
)

// Registry has the series of one process.
type Registry struct {
	all *prometheus.Registry
	own prometheus.Registerer
}

// New returns one that has the series of Go's runtime and of the process.
func New() *Registry {
	all := prometheus.NewRegistry()
	all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Registry{all, all}
}

// For returns the same registry, with a service's name on all that is added through it.
func (r *Registry) For(service string) *Registry {
	if r == nil {
		return nil
	}
	return &Registry{r.all, prometheus.WrapRegistererWith(prometheus.Labels{"service": service}, r.all)}
}

// Handler serves the series. A gauge that cannot be read is logged and left out.
func (r *Registry) Handler(log *slog.Logger) http.Handler {
	return promhttp.HandlerFor(r.all, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxRequestsInFlight: 8,
	})
}

// Counter only grows.
type Counter struct {
	vector *prometheus.CounterVec
	bound
}

// Counter adds one. Its name is without "runmesh_".
func (r *Registry) Counter(name, help string, labels ...string) *Counter {
	if r == nil {
		return nil
	}
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	r.own.MustRegister(vector)
	return &Counter{vector, bound{labels: labels}}
}

// Add takes a value for each label. It ignores a negative amount, which a provider may report.
func (c *Counter) Add(amount float64, values ...string) {
	if c != nil && amount >= 0 {
		c.vector.WithLabelValues(c.admit(values)...).Add(amount)
	}
}

// Histogram counts durations.
type Histogram struct {
	vector *prometheus.HistogramVec
	bound
}

// Histogram adds one. Its name is without "runmesh_".
func (r *Registry) Histogram(name, help string, buckets []float64, labels ...string) *Histogram {
	if r == nil {
		return nil
	}
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	r.own.MustRegister(vector)
	return &Histogram{vector, bound{labels: labels}}
}

// Observe takes a value for each label.
func (h *Histogram) Observe(took time.Duration, values ...string) {
	if h != nil {
		h.vector.WithLabelValues(h.admit(values)...).Observe(took.Seconds())
	}
}

// bound keeps one metric to mostSeries.
type bound struct {
	labels []string

	mu    sync.Mutex
	known map[string]bool
}

func (b *bound) admit(given []string) []string {
	values := make([]string, len(given))
	for i, value := range given {
		values[i] = strings.ToValidUTF8(value[:min(len(value), longestLabel)], "")
	}
	key := strings.Join(values, "\x00")
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.known == nil:
		b.known = map[string]bool{key: true}
	case len(b.known) < mostSeries:
		b.known[key] = true
	case !b.known[key]:
		for i, label := range b.labels {
			if !slices.Contains(closedLabels, label) {
				values[i] = overflow
			}
		}
	}
	return values
}
