package ledger

import (
	"context"
	"errors"
	"time"
)

// pollInterval is how soon a hold that waits learns what other gateways have settled.
const pollInterval = 100 * time.Millisecond

// ErrOvertaken means that another gateway took the room first. The hold may be asked for again.
var ErrOvertaken = errors.New("another gateway took the room first")

// Wish asks for Base, and for as many times Unit as there is room for, from Least to Most.
type Wish struct {
	Base, Unit  Amount
	Least, Most int64
	// Waits, unless it is nil, is called if the wish is not decided at once.
	Waits func()
}

// Shortfall is the error of a wish that no settling of other calls can make room for.
type Shortfall struct {
	// Cap is the index of the cap that is in the way.
	Cap   int
	Spent Amount
}

func (*Shortfall) Error() string { return "the account has no room" }

// Hold is room for one call in some accounts.
type Hold struct {
	// Units is how many the wish was given.
	Units int64
	// Tightest is the index of the cap that kept Units from being more.
	Tightest int

	ledger   *Ledger
	caps     []Cap
	accounts []*account
	wish     Wish

	state     holdState
	amount    Amount
	shortfall *Shortfall
	decided   chan struct{}
}

type holdState int

const (
	wished holdState = iota
	promised
	held
	ended
)

// Reserve sets room aside under every cap. It waits for as long as the settling of other calls
// could give it more than there is now. The caller must Settle the hold.
func (l *Ledger) Reserve(ctx context.Context, caps []Cap, wish Wish) (*Hold, error) {
	h := &Hold{ledger: l, caps: caps, wish: wish, decided: make(chan struct{})}
	for _, limit := range caps {
		h.accounts = append(h.accounts, l.use(limit))
	}
	if err := h.await(ctx); err != nil {
		h.Settle(Amount{})
		return nil, err
	}
	return h, nil
}

func (h *Hold) await(ctx context.Context) error {
	for first := true; ; first = false {
		for _, a := range h.accounts {
			if err := a.read(ctx, pollInterval); err != nil {
				return err
			}
		}
		if first && h.queue() && h.wish.Waits != nil {
			h.wish.Waits()
		}
		select {
		case <-h.decided:
			if h.shortfall != nil {
				return h.shortfall
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// queue reports whether the hold has to wait.
func (h *Hold) queue() bool {
	h.ledger.mu.Lock()
	defer h.ledger.mu.Unlock()
	if h.decide() {
		return false
	}
	for _, a := range h.accounts {
		a.waiting = append(a.waiting, h)
	}
	return true
}

// decide grants or refuses the wish if it can, and reports whether the hold waits no longer.
func (h *Hold) decide() bool {
	if h.state != wished || h.shortfall != nil {
		return true
	}
	units, fitting := h.wish.Most, make([]int64, len(h.accounts))
	for i, a := range h.accounts {
		spent, held := a.balance()
		room := h.caps[i].Limit.Add(-1, spent).Add(-1, h.wish.Base)
		switch atBest := room.holds(h.wish.Unit); {
		case atBest < h.wish.Least:
			h.shortfall = &Shortfall{i, spent}
			h.stepAside(h.accounts...)
			close(h.decided)
			return true
		case atBest < units:
			units, h.Tightest = atBest, i
		}
		fitting[i] = room.Add(-1, held).holds(h.wish.Unit)
	}
	waits := false
	for i, a := range h.accounts {
		// A hold is first only where room is what it lacks, so two never wait for each other.
		if fitting[i] >= units {
			h.stepAside(a)
		} else if a.first == nil {
			a.first = h
		}
		waits = waits || a.first != nil
	}
	if waits {
		return false
	}
	h.state, h.Units, h.amount = promised, units, h.wish.Base.Add(units, h.wish.Unit)
	for _, a := range h.accounts {
		a.promised = a.promised.Add(1, h.amount)
	}
	close(h.decided)
	return true
}

func (h *Hold) stepAside(accounts ...*account) {
	for _, a := range accounts {
		if a.first == h {
			a.first, h.ledger.stale = nil, append(h.ledger.stale, a)
		}
	}
}

// Commit makes the hold durable and known to other gateways. Only then may its call be sent.
func (h *Hold) Commit(ctx context.Context) error {
	writes := make([]*write, len(h.accounts))
	h.ledger.mu.Lock()
	h.state = held
	for i, a := range h.accounts {
		a.promised, a.own.Held = a.promised.Add(-1, h.amount), a.own.Held.Add(1, h.amount)
		writes[i] = a.changed()
	}
	h.ledger.mu.Unlock()

	for i, w := range writes {
		select {
		case <-w.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if h.caps[i].Limit.Add(-1, w.total).holds(Amount{}) < 0 {
			return ErrOvertaken
		}
	}
	return nil
}

// Settle ends the hold, and charges an amount if it was committed. It does not wait for the bucket,
// which until it is written errs on the safe side.
func (h *Hold) Settle(charge Amount) {
	h.ledger.mu.Lock()
	defer h.ledger.mu.Unlock()
	was := h.state
	h.state = ended
	for _, a := range h.accounts {
		if was == held {
			a.own = entry{Spent: a.own.Spent.Add(1, charge), Held: a.own.Held.Add(-1, h.amount)}
			a.changed()
		} else {
			a.promised = a.promised.Add(-1, h.amount)
		}
	}
	if h.stepAside(h.accounts...); was == wished {
		h.ledger.review()
	} else {
		h.ledger.review(h.accounts...)
	}
	for _, a := range h.accounts {
		a.leaveLocked()
	}
}
