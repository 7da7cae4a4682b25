package feed

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyATenantBeyondItsAllowanceWaits(t *testing.T) {
	allowed, now, aSecond := turns{}, time.Now(), wakesPerCore*runtime.GOMAXPROCS(0)
	assert.Negative(t, allowed.take("busy", aSecond, now))
	assert.Equal(t, time.Second-burst, allowed.take("busy", aSecond, now))
	assert.Negative(t, allowed.take("quiet", 1, now))
	assert.Negative(t, allowed.take("busy", 1, now.Add(2*time.Second)))
}
