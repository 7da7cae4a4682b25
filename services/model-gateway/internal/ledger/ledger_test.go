package ledger

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func open(t *testing.T, mesh *meshtest.Mesh) *Ledger {
	l, err := Open(t.Context(), mesh.JetStream, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

func tokens(n int64) Amount { return Amount{Tokens: n} }

// take commits a hold, as often as another gateway comes first.
func take(ctx context.Context, l *Ledger, caps []Cap, wish Wish) (*Hold, error) {
	for {
		h, err := l.Reserve(ctx, caps, wish)
		if err != nil {
			return nil, err
		}
		if err = h.Commit(ctx); !errors.Is(err, ErrOvertaken) {
			return h, err
		}
		h.Settle(Amount{})
	}
}

func TestRandomCallsOnRandomGatewaysOverdrawNoAccount(t *testing.T) {
	mesh := meshtest.New(t)
	ledgers := []*Ledger{open(t, mesh), open(t, mesh), open(t, mesh)}
	caps := []Cap{{Account: "a", Limit: tokens(900)}, {Account: "b", Limit: tokens(1500)}, {Account: "all", Limit: tokens(2000)}}
	var charged [3]atomic.Int64
	var calls sync.WaitGroup
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		l, own, share := ledgers[random.IntN(3)], random.IntN(2), random.Int64N(101)
		wish := Wish{Base: tokens(random.Int64N(20)), Unit: tokens(1), Least: 5, Most: 5 + random.Int64N(80)}
		calls.Go(func() {
			h, err := take(t.Context(), l, []Cap{caps[own], caps[2]}, wish)
			if _, short := errors.AsType[*Shortfall](err); short || !assert.NoError(t, err) {
				return
			}
			charge := wish.Base.Tokens + h.Units*share/100
			charged[own].Add(charge)
			charged[2].Add(charge)
			h.Settle(tokens(charge))
		})
	}
	calls.Wait()
	for _, l := range ledgers {
		l.Close()
	}

	reader := open(t, mesh)
	for i, limit := range caps {
		spent, held, err := reader.Balance(t.Context(), limit)
		require.NoError(t, err)
		assert.Equal(t, []Amount{tokens(charged[i].Load()), {}}, []Amount{spent, held})
		assert.LessOrEqual(t, spent.Tokens, limit.Limit.Tokens)
	}
	assert.Greater(t, charged[2].Load(), int64(2000-25), "calls were refused only when the account was used up")
}

func TestADeadGatewaysCallsCountInFullUnlessTheyLapse(t *testing.T) {
	mesh := meshtest.New(t)
	dying, heir := open(t, mesh), open(t, mesh)
	budget, places := Cap{Account: "budget", Limit: tokens(100)}, Cap{Account: "places", Limit: tokens(60), Lapses: true}
	_, err := take(t.Context(), dying, []Cap{budget, places}, Wish{Base: tokens(60)})
	require.NoError(t, err)
	_, err = dying.Reserve(t.Context(), []Cap{budget}, Wish{Base: tokens(30)})
	require.NoError(t, err)
	spent, held, err := heir.Balance(t.Context(), budget)
	require.NoError(t, err)
	assert.Equal(t, []Amount{{}, tokens(60)}, []Amount{spent, held})

	require.NoError(t, dying.presence.Unsubscribe())
	_, err = heir.Reserve(t.Context(), []Cap{budget}, Wish{Base: tokens(41)})
	assert.Equal(t, &Shortfall{Spent: tokens(60)}, err, "the call that was never sent costs nothing")
	_, err = take(t.Context(), heir, []Cap{budget, places}, Wish{Base: tokens(40)})
	assert.NoError(t, err)
}

func TestAWaitThatIsCancelledHoldsNothing(t *testing.T) {
	l, caps := open(t, meshtest.New(t)), []Cap{{Account: "a", Limit: tokens(10)}}
	first, err := take(t.Context(), l, caps, Wish{Base: tokens(10)})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = l.Reserve(ctx, caps, Wish{Base: tokens(10)})
	require.ErrorIs(t, err, context.Canceled)

	first.Settle(Amount{})
	l.Close()
	assert.Empty(t, l.accounts)
}

func TestASmallHoldDoesNotOvertakeALargeOne(t *testing.T) {
	l, caps := open(t, meshtest.New(t)), []Cap{{Account: "a", Limit: tokens(10)}}
	running, err := take(t.Context(), l, caps, Wish{Base: tokens(4)})
	require.NoError(t, err)
	granted, waits := make(chan *Hold), make(chan struct{})
	for _, size := range []int64{9, 2} {
		go func() {
			h, err := l.Reserve(t.Context(), caps, Wish{Base: tokens(size), Waits: func() { waits <- struct{}{} }})
			assert.NoError(t, err)
			granted <- h
		}()
		<-waits
	}
	for _, size := range []int64{9, 2} {
		running.Settle(Amount{})
		running = <-granted
		assert.Equal(t, tokens(size), running.amount)
	}
}
