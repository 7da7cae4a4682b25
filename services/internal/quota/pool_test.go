package quota

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachFloodLeavesRoomForTheNextTenant(t *testing.T) {
	pool := NewPool(1000, "calls", "calls")
	var releases []func()
	flood := func(tenant string) (taken int) {
		for ; ; taken++ {
			release, err := pool.Take(t.Context(), tenant, 1)
			if err != nil {
				return taken
			}
			releases = append(releases, release)
		}
	}
	assert.Equal(t, []int{800, 160, 32, 6, 1, 1, 0}, []int{flood("a"), flood("b"), flood("c"), flood("d"), flood("e"), flood("f"), flood("g")})
	for _, release := range releases {
		release()
		release()
	}
	assert.Equal(t, 800, flood("g"))
}

func TestAnEmptyPoolTakesAnythingOnce(t *testing.T) {
	pool := NewPool(10, "bytes", "request_bytes")
	_, err := pool.Take(t.Context(), "a", 11)
	require.NoError(t, err)
	assert.ErrorContains(t, pool.Check("b"), "capacity.request_bytes")
}
