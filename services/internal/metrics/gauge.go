package metrics

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// readTimeout keeps a scrape well within Prometheus's default of 10 s while NATS is away.
const readTimeout = 3 * time.Second

// Report gives a gauge an amount, with a value for each label. Amounts with the same labels add up.
type Report func(amount float64, values ...string)

// Gauge adds one that is read at each scrape, and so costs nothing between them.
func (r *Registry) Gauge(name, help string, read func(context.Context, Report) error, labels ...string) {
	if r != nil {
		r.own.MustRegister(gauge{prometheus.NewDesc(prefix+name, help, labels, nil), read})
	}
}

type gauge struct {
	description *prometheus.Desc
	read        func(context.Context, Report) error
}

func (g gauge) Describe(to chan<- *prometheus.Desc) { to <- g.description }

func (g gauge) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	sums, labels := map[string]float64{}, map[string][]string{}
	if err := g.read(ctx, func(amount float64, values ...string) {
		key := strings.Join(values, "\x00")
		sums[key], labels[key] = sums[key]+amount, values
	}); err != nil {
		to <- prometheus.NewInvalidMetric(g.description, err)
		return
	}
	for key, sum := range sums {
		metric, err := prometheus.NewConstMetric(g.description, prometheus.GaugeValue, sum, labels[key]...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(g.description, err)
		}
		to <- metric
	}
}
