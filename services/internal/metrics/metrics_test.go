package metrics

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSeriesAreBoundedAndTotalsKept(t *testing.T) {
	r := New().For("scheduler")
	runs := r.Counter("runs_total", "Runs.", "workflow", "outcome")
	runs.Add(1, "bad\xff", "failed")
	for i := range mostSeries + 49 {
		runs.Add(1, strconv.Itoa(i), "failed")
	}
	runs.Add(1, "0", "failed")
	r.Gauge("broken", "Fails.", func(context.Context, Report) error { return errors.New("NATS is away") })

	page := httptest.NewRecorder()
	r.Handler(slog.New(slog.DiscardHandler)).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	assert.Equal(t, mostSeries+1, strings.Count(page.Body.String(), "runmesh_runs_total{"))
	assert.Contains(t, page.Body.String(), `runmesh_runs_total{outcome="failed",service="scheduler",workflow="(other)"} 50`)
	assert.Contains(t, page.Body.String(), `runmesh_runs_total{outcome="failed",service="scheduler",workflow="0"} 2`)
}
