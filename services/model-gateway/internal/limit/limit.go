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

// Pass is a call's way through a gate: Queue, Enter and Leave. A nil one does nothing.
type Pass struct {
	gate   *Gate
	inLine bool
	place  *ledger.Hold
	// tokens is how many are booked.
	tokens int64
}

// Pass returns one that holds nothing yet.
func (g *Gate) Pass() *Pass {
	if g == nil {
		return nil
	}
	return &Pass{gate: g}
}

// Queue waits for the call's turn among this gateway's, unless it has that.
func (p *Pass) Queue(ctx context.Context) error {
	if p == nil || p.gate.line == nil || p.inLine {
		return nil
	}
	err := p.gate.line.Acquire(ctx, 1)
	p.inLine = err == nil
	return err
}

// Enter waits for a place among all gateways' calls, and briefly for the rates to have room for
// about so many tokens. When they have none for longer, the error is a *Full.
func (p *Pass) Enter(ctx context.Context, tokens func() int64) error {
	if p == nil {
		return nil
	}
	err := p.Queue(ctx)
	if err == nil && p.inLine {
		err = p.takePlace(ctx)
	}
	// The rates come last, or calls that had queued for a place would be sent in a burst.
	if err == nil && p.gate.meter != nil {
		p.tokens, err = p.gate.meter.take(ctx, tokens())
	}
	return err
}

func (p *Pass) takePlace(ctx context.Context) error {
	for {
		place, err := p.gate.ledger.Reserve(ctx, []ledger.Cap{p.gate.places}, ledger.Wish{Base: ledger.Amount{Calls: 1}})
		if err != nil {
			return err
		}
		if err = place.Commit(ctx); !errors.Is(err, ledger.ErrOvertaken) {
			p.place = place
			return err
		}
		place.Settle(ledger.Amount{})
	}
}

// Leave gives back all that the pass holds, for a call that took so many tokens. The guess stands
// when the number is negative.
func (p *Pass) Leave(tokens int64) {
	if p == nil {
		return
	}
	if p.place != nil {
		p.place.Settle(ledger.Amount{})
	}
	if p.inLine {
		p.gate.line.Release(1)
	}
	if p.gate.meter != nil && tokens >= 0 {
		p.gate.meter.owed.Add(tokens - p.tokens)
	}
	*p = Pass{gate: p.gate}
}
