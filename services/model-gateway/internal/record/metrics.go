package record

import (
	"cmp"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/metrics"
)

type meters struct {
	calls, hops, tokens, cost *metrics.Counter
	durations                 *metrics.Histogram
}

// Measure has each record counted. It comes before the first Add.
func (s *Store) Measure(registry *metrics.Registry) {
	if registry == nil {
		return
	}
	s.meters = &meters{
		calls:     registry.Counter("model_calls_total", "Attempts at model calls, by the model that answered or else the last one tried.", "tenant", "model", "outcome"),
		hops:      registry.Counter("model_tries_total", "Models that were considered for calls, fallbacks included.", "model", "outcome"),
		tokens:    registry.Counter("model_tokens_total", "Tokens of model calls. cache_read and cache_write are parts of input.", "tenant", "model", "type"),
		cost:      registry.Counter("model_cost_usd_total", "What model calls cost, at the configured prices.", "tenant", "model"),
		durations: registry.Histogram("model_call_duration_seconds", "How long model calls took.", metrics.Slow, "model"),
	}
}

func (m *meters) count(tenant string, record *modelv1.CallRecord) {
	var tried string
	for _, hop := range record.GetRoute() {
		tried = hop.GetModel()
		m.hops.Add(1, tried, event.Word(hop.GetOutcome()))
	}
	model := cmp.Or(record.GetModel(), tried)
	m.calls.Add(1, tenant, model, event.Word(record.GetOutcome()))
	m.durations.Observe(record.GetDuration().AsDuration(), model)
	if usage := record.GetUsage(); usage != nil {
		m.tokens.Add(float64(usage.GetInputTokens()), tenant, model, "input")
		m.tokens.Add(float64(usage.GetOutputTokens()), tenant, model, "output")
		m.tokens.Add(float64(usage.GetCacheReadTokens()), tenant, model, "cache_read")
		m.tokens.Add(float64(usage.GetCacheWriteTokens()), tenant, model, "cache_write")
		m.cost.Add(usage.GetCostUsd(), tenant, model)
	}
}
