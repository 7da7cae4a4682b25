package ledger

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestADeletedAccountIsNotBackAfterACrash(t *testing.T) {
	mesh := meshtest.New(t)
	for _, account := range []string{"kept.all", "deleted.all"} {
		// More writes than the bucket's limit, each by a gateway that has not seen the one before.
		for range 10 {
			l := open(t, mesh)
			h, err := take(t.Context(), l, []Cap{{Account: account, Limit: tokens(100), Deletable: true}}, Wish{Base: tokens(1)})
			require.NoError(t, err)
			h.Settle(tokens(1))
			l.Close()
		}
	}
	require.NoError(t, open(t, mesh).Delete(t.Context(), "deleted"))
	require.Equal(t, map[string]uint64{topology.LedgerSubject("kept.all"): 1}, mesh.AfterCrash().Subjects("KV_"+topology.LedgerBucket))
}
