// Package quota holds each tenant to its share of a mesh.
package quota

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/runmesh/runmesh/services/internal/config"
)

// vacancyHint is when to try again after a count was full, since nothing tells when it will not be.
const vacancyHint = 15 * time.Second

// Keeper counts for one service. It is safe for concurrent use, and a nil one refuses nothing.
type Keeper struct {
	quotas *config.Quotas
	// buckets has a *rate.Limiter for each bucket, and turns a lock for each tenant.
	buckets, turns sync.Map
}

// bucket keeps run tokens apart, so that a browser cannot use up what its tenant's keys need.
type bucket struct {
	tenant    string
	runTokens bool
}

// New returns a keeper of some quotas.
func New(quotas *config.Quotas) *Keeper {
	return &Keeper{quotas: quotas}
}

func (k *Keeper) of(tenant string) (config.Quota, string) {
	if k == nil {
		return config.Quota{}, ""
	}
	return k.quotas.Of(tenant)
}

// Request counts a call, or refuses it. The caller must have proved that it is the tenant's, or a
// stranger could use the rate up.
func (k *Keeper) Request(tenant string, byRunToken bool, now time.Time) error {
	quota, key := k.of(tenant)
	perSecond := quota.RequestsPerSecond
	if perSecond == 0 {
		return nil
	}
	burst := cmp.Or(quota.RequestBurst, int(min(math.Ceil(perSecond), math.MaxInt32)))
	found, _ := k.buckets.LoadOrStore(bucket{tenant, byRunToken}, rate.NewLimiter(rate.Limit(perSecond), burst))
	limiter := found.(*rate.Limiter)
	if limiter.AllowN(now, 1) {
		return nil
	}
	wait := time.Duration((1 - limiter.TokensAt(now)) / perSecond * float64(time.Second))
	return refusal(max(wait, time.Millisecond), "the tenant %s may make %v requests a second, and %d at once (%s.requests_per_second); slow down",
		tenant, perSecond, burst, key)
}

// Stock is something of which a tenant may have only so many.
type Stock struct {
	most            func(config.Quota) int
	key, name, cure string
}

// The stocks.
var (
	Runs      = Stock{func(q config.Quota) int { return q.UnfinishedRuns }, "unfinished_runs", "unfinished runs", "wait for one to end, or cancel one"}
	Sandboxes = Stock{func(q config.Quota) int { return q.DirectSandboxes }, "direct_sandboxes", "direct sandboxes", "kill one"}
)

// Add calls store if count leaves room for one more. A tenant's additions take turns, so that two
// cannot both have the last place. With no limit, nothing is counted and nothing waits.
func (k *Keeper) Add(ctx context.Context, tenant string, stock Stock, count func(context.Context, string) (int, error), store func() error) error {
	quota, key := k.of(tenant)
	most := stock.most(quota)
	if most == 0 {
		return store()
	}
	found, _ := k.turns.LoadOrStore(tenant, make(chan struct{}, 1))
	turn := found.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	switch has, err := count(ctx, tenant); {
	case err != nil:
		return err
	case has >= most:
		return refusal(vacancyHint, "the tenant %s has as many %s as it may, %d (%s.%s); %s", tenant, stock.name, most, key, stock.key, stock.cure)
	default:
		return store()
	}
}
