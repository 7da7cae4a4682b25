// Package effect lets a service carry out each attempt at a call at most once, however many
// schedulers ask for it and however late.
//
// The journal's fence protects appends, not effects: a scheduler can freeze just before it sends a
// request, and wake long after another has finished the call. So a Ledger remembers each call for
// longer than a ticket is valid, and starts nothing on a ticket that is older than its memory.
package effect

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

var (
	// ErrGone means that the attempt has no result and never will.
	ErrGone = status.Error(codes.NotFound, "the attempt is gone")
	// ErrStale means that the attempt was not started, and that a fresh ticket would start it.
	ErrStale = status.Error(codes.FailedPrecondition, "the ticket is too old to start an attempt")
)

const (
	ticketLife = config.TicketLife
	// memory is how long a call is remembered once released. It outlasts ticketLife by the skew
	// that it tolerates between the clocks of two machines.
	memory = ticketLife + 30*time.Second
	// abandonment is how long a result is kept that nobody releases.
	abandonment = 24 * time.Hour
	// startGrace is how long an attach waits for a start that may still be on its way.
	startGrace = 250 * time.Millisecond
)

// Ledger runs attempts and keeps their results, of type R, until they are released. It is also the
// service's EffectService.
type Ledger[R any] struct {
	effectv1.UnimplementedEffectServiceServer

	born    time.Time
	ctx     context.Context
	stop    context.CancelFunc
	working sync.WaitGroup

	mu    sync.Mutex
	calls map[callKey]*attempt[R]
}

type callKey struct {
	tenant, run, call string
}

// attempt is the latest that a call is known to have had.
type attempt[R any] struct {
	number int32
	// cancel is nil until the attempt starts.
	cancel context.CancelFunc
	// previous is closed once no earlier attempt is running.
	previous <-chan struct{}
	// done is closed once result and err are set.
	done   chan struct{}
	result R
	err    error
	forget *time.Timer
}

// NewLedger returns an empty ledger, which its owner must Close.
func NewLedger[R any]() *Ledger[R] {
	ctx, stop := context.WithCancel(context.Background())
	return &Ledger[R]{born: time.Now(), ctx: ctx, stop: stop, calls: map[callKey]*attempt[R]{}}
}

// Do returns the result of a ticket's attempt, and runs work if the ticket is the one to start it.
//
// The work outlives the request: its context ends only when the attempt is released or replaced,
// or the ledger closes. A failure that the run should hear of belongs in the result; an error
// from work means that the outcome is unknown, and becomes ErrGone.
func (l *Ledger[R]) Do(ctx context.Context, ticket *effectv1.Ticket, work func(context.Context) (R, error)) (R, error) {
	var none R
	a, err := l.enter(ticket, work)
	if err != nil {
		return none, err
	}
	select {
	case <-a.done:
		l.mu.Lock()
		defer l.mu.Unlock()
		return a.result, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (l *Ledger[R]) enter(ticket *effectv1.Ticket, work func(context.Context) (R, error)) (*attempt[R], error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, number := keyOf(ticket), ticket.GetCall().GetAttempt()
	a := l.calls[key]
	switch {
	case l.ctx.Err() != nil, a != nil && a.number > number:
		return nil, ErrGone
	case a != nil && a.number == number && (a.cancel != nil || a.err != nil || ticket.GetIssueTime() == nil):
		return a, nil
	case ticket.GetIssueTime() == nil:
		a = l.latest(key, number)
		time.AfterFunc(startGrace, func() { l.giveUp(key, a) })
		return a, nil
	}
	if issued := ticket.GetIssueTime().AsTime(); issued.Before(l.born) || time.Since(issued) > ticketLife {
		return nil, ErrStale
	}
	a = l.latest(key, number)
	l.start(key, a, work)
	return a, nil
}

// latest makes number the call's latest attempt, and stops the one that was.
func (l *Ledger[R]) latest(key callKey, number int32) *attempt[R] {
	old := l.calls[key]
	if old != nil && old.number == number {
		return old
	}
	a := &attempt[R]{number: number, done: make(chan struct{})}
	if old != nil {
		l.release(key, old)
		if a.previous = old.previous; old.cancel != nil {
			a.previous = old.done
		}
	}
	l.calls[key] = a
	return a
}

func (l *Ledger[R]) start(key callKey, a *attempt[R], work func(context.Context) (R, error)) {
	ctx, cancel := context.WithCancel(l.ctx)
	a.cancel = cancel
	l.working.Go(func() {
		defer close(a.done)
		if a.previous != nil {
			<-a.previous
		}
		var result R
		err := ctx.Err()
		if err == nil {
			result, err = work(ctx)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if err != nil || ctx.Err() != nil {
			l.release(key, a)
			return
		}
		a.result = result
		l.forgetIn(abandonment, key, a)
	})
}

// giveUp makes sure that an attempt which has not started never does.
func (l *Ledger[R]) giveUp(key callKey, a *attempt[R]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.cancel == nil {
		l.release(key, a)
	}
}

// release stops an attempt and drops its result, and goes on remembering that it was made.
func (l *Ledger[R]) release(key callKey, a *attempt[R]) {
	switch {
	case a.cancel != nil:
		a.cancel()
	case a.err == nil:
		close(a.done)
	}
	var none R
	a.result, a.err = none, ErrGone
	l.forgetIn(memory, key, a)
}

func (l *Ledger[R]) forgetIn(delay time.Duration, key callKey, a *attempt[R]) {
	if a.forget != nil {
		a.forget.Reset(delay)
		return
	}
	a.forget = time.AfterFunc(delay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.calls[key] == a {
			delete(l.calls, key)
		}
	})
}

// Release implements the EffectService.
func (l *Ledger[R]) Release(_ context.Context, request *effectv1.ReleaseRequest) (*effectv1.ReleaseResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, number := keyOf(request.GetTicket()), request.GetTicket().GetCall().GetAttempt()
	if a := l.calls[key]; a == nil || a.number <= number {
		l.release(key, l.latest(key, number))
	}
	return &effectv1.ReleaseResponse{}, nil
}

// Close stops every attempt and waits for its work to return.
func (l *Ledger[R]) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.working.Wait()
}

func keyOf(ticket *effectv1.Ticket) callKey {
	return callKey{ticket.GetTenant(), ticket.GetRunId(), ticket.GetCall().GetId()}
}
