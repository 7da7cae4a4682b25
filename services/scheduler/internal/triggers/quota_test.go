package triggers

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/quota"
)

func TestAnOccurrenceOverTheQuotaIsSkipped(t *testing.T) {
	r := newRig(t)
	r.register("w", overlapping)
	unfinished := 1
	r.Launcher.Quotas = quota.New(&config.Quotas{Default: config.Quota{UnfinishedRuns: 1}})
	r.Launcher.Unfinished = func(context.Context, string) (int, error) { return unfinished, nil }
	r.pass(1)
	assert.Contains(t, r.listed().GetSkipReason(), "quotas.default.unfinished_runs")

	unfinished = 0
	r.pass(0)
	assert.Zero(t, r.runs())
	r.pass(1)
	assert.Equal(t, 1, r.runs())
}
