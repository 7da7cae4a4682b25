package proxy

import (
	"errors"
	"slices"
	"sync"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
)

// mostRefusals bounds what one command can add to its run's journal.
const mostRefusals = 20

// Refusal is a host that a sandbox was kept from, some number of times for one reason.
type Refusal struct {
	Host, Reason string
	Count        int64
}

type refusals struct {
	mu   sync.Mutex
	kept []Refusal
}

// note keeps an error if it is a refusal, and reports whether it is.
func (p *Proxy) note(host egress.Host, err error) bool {
	refused, ok := errors.AsType[egress.RefusedError](err)
	if !ok {
		return false
	}
	r, fresh := &p.refusals, Refusal{host.String(), refused.Error(), 1}
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := slices.IndexFunc(r.kept, func(old Refusal) bool { return old.Host == fresh.Host && old.Reason == fresh.Reason }); at >= 0 {
		r.kept[at].Count++
	} else if len(r.kept) < mostRefusals {
		r.kept = append(r.kept, fresh)
	}
	return true
}

// TakeRefusals returns the first ones since it was last called.
func (p *Proxy) TakeRefusals() []Refusal {
	p.refusals.mu.Lock()
	defer p.refusals.mu.Unlock()
	taken := p.refusals.kept
	p.refusals.kept = nil
	return taken
}
