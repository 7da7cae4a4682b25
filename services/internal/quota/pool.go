package quota

import (
	"context"
	"sync"
	"time"
)

const (
	// greed is how many times what it leaves free a tenant may hold. One that floods stops at four fifths, and
	// the next at four fifths of the rest, so there is always room for a tenant that wants little.
	greed = 4
	// overloadHint is short because most of what a pool holds is soon given back.
	overloadHint = time.Second
)

// Pool shares out something that one process has only so much of. It is safe for concurrent use, and a
// nil one refuses nothing.
type Pool struct {
	size      int64
	name, key string

	mu   sync.Mutex
	used int64
	held map[string]int64
}

// NewPool takes what its units are called, and its key below `capacity`.
func NewPool(size int64, name, key string) *Pool {
	return &Pool{size: size, name: name, key: key, held: map[string]int64{}}
}

// Check returns the refusal that Take would give for one unit.
func (p *Pool) Check(tenant string) error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.check(tenant, 1)
}

// check lets anything into an empty pool, so that no size makes a request impossible.
func (p *Pool) check(tenant string, amount int64) error {
	held, left := p.held[tenant], p.size-p.used-amount
	if p.used == 0 || left >= 0 && (held == 0 || held+amount <= greed*left) {
		return nil
	}
	return refusal(overloadHint, "the server is overloaded: this tenant has its share of the %s (capacity.%s); try again shortly", p.name, p.key)
}

// Take never waits. What it takes is held until ctx ends, or until release is called.
func (p *Pool) Take(ctx context.Context, tenant string, amount int64) (release func(), err error) {
	if p == nil {
		return func() {}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.check(tenant, amount); err != nil {
		return nil, err
	}
	p.add(tenant, amount)
	giveBack := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.add(tenant, -amount)
	}
	stop := context.AfterFunc(ctx, giveBack)
	return func() {
		if stop() {
			giveBack()
		}
	}, nil
}

func (p *Pool) add(tenant string, amount int64) {
	p.used += amount
	if p.held[tenant] += amount; p.held[tenant] == 0 {
		delete(p.held, tenant)
	}
}
