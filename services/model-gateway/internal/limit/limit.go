// Package limit holds all gateways together to a provider's rates and concurrency.
package limit

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
)

// Gate is one provider's. It is safe for concurrent use, and a nil one lets every call through.
type Gate struct {
	// meter is nil without rates, and line without a bound on concurrency.
	meter *meter
	// line keeps calls in their order, and all but a few of them from polling the ledger.
	line   *semaphore.Weighted
	ledger *ledger.Ledger
	places ledger.Cap
}

// NewGate returns the gate of a provider, or nil if that has no limits.
func NewGate(provider string, rates config.Rates, accounts *ledger.Ledger, bucket jetstream.KeyValue) *Gate {
	if rates == (config.Rates{}) {
		return nil
	}
	prefix, gate := "provider."+blob.Digest([]byte(provider))[:32], &Gate{ledger: accounts}
	if rates.RequestsPerMinute > 0 || rates.TokensPerMinute > 0 {
		gate.meter = &meter{rates: rates, bucket: bucket, key: prefix + ".rates"}
	}
	if rates.Concurrency > 0 {
		gate.line = semaphore.NewWeighted(rates.Concurrency)
		gate.places = ledger.Cap{Account: prefix + ".calls", Limit: ledger.Amount{Calls: rates.Concurrency}, Lapses: true}
	}
	return gate
}

// Pass is a call's way through a gate. A nil one does nothing.
type Pass struct {
	gate   *Gate
	place  *ledger.Hold
	tokens int64
}

// Enter waits for a place among the calls in flight, and briefly for the rates to have room for
// about so many tokens. When they have none for longer, the error is a *Full.
func (g *Gate) Enter(ctx context.Context, tokens func() int64) (*Pass, error) {
	if g == nil {
		return nil, nil
	}
	pass := &Pass{gate: g}
	var err error
	if g.line != nil {
		if pass.place, err = g.takePlace(ctx); err != nil {
			return nil, err
		}
	}
	// The rates come last, or calls that had queued for a place would be sent in a burst.
	if g.meter != nil {
		if pass.tokens, err = g.meter.take(ctx, tokens()); err != nil {
			pass.leavePlace()
			return nil, err
		}
	}
	return pass, nil
}

func (g *Gate) takePlace(ctx context.Context) (*ledger.Hold, error) {
	if err := g.line.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	for {
		place, err := g.ledger.Reserve(ctx, []ledger.Cap{g.places}, ledger.Wish{Base: ledger.Amount{Calls: 1}})
		if err == nil {
			if err = place.Commit(ctx); err == nil {
				return place, nil
			}
			place.Settle(ledger.Amount{})
		}
		if !errors.Is(err, ledger.ErrOvertaken) {
			g.line.Release(1)
			return nil, err
		}
	}
}

// Leave ends a call that took so many tokens. Its guess stands when the number is negative.
func (p *Pass) Leave(tokens int64) {
	if p == nil {
		return
	}
	if p.leavePlace(); p.gate.meter != nil && tokens >= 0 {
		p.gate.meter.correct(tokens - p.tokens)
	}
}

func (p *Pass) leavePlace() {
	if p.place != nil {
		p.place.Settle(ledger.Amount{})
		p.gate.line.Release(1)
	}
}
