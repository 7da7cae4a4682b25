package checkpoint

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHoldManyKeepsALineThatOnlyAMiddleCheckpointNeeds(t *testing.T) {
	r := newRig(t)
	chain := r.chain("run", r.save(r.chain("base", ""), files{"old": "from the base"}))
	compact := func(n int) string {
		chain.cost = 2 * leastCompaction
		return r.save(chain, files{"new": strconv.Itoa(n)})
	}
	ids := []string{compact(1), r.save(chain, files{"old": "from the base"}), compact(2)}
	require.NoError(t, r.HoldMany(t.Context(), tenant, "fork", ids))
	require.NoError(t, r.Release(t.Context(), tenant, "base"))
	require.NoError(t, r.Release(t.Context(), tenant, "run"))
	r.expect(ids[1], files{"old": "from the base"})
	require.NoError(t, r.Release(t.Context(), tenant, "fork"))
	require.Zero(t, r.state().Msgs)
}
