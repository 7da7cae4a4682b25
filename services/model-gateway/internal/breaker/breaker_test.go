package breaker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
)

func TestAnOpenBreakerAdmitsOneCallEachCooldown(t *testing.T) {
	b, now := New(config.Breaker{Failures: 2, Cooldown: units.Duration(time.Minute)}), time.Unix(0, 0)
	b.Failed(now, 0)
	assert.True(t, b.Admits(now))
	b.Failed(now, 0)
	assert.False(t, b.Admits(now))

	now = now.Add(time.Minute)
	assert.True(t, b.Admits(now))
	assert.False(t, b.Admits(now), "the trial is still under way")
	b.Answered()
	assert.True(t, b.Admits(now))

	b.Failed(now, time.Hour)
	assert.Equal(t, now.Add(time.Hour), b.OpenUntil(now), "one failure is enough when it names a wait")
}
