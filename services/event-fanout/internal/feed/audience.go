package feed

import (
	"fmt"
	"runtime"
	"time"

	"github.com/nats-io/nats.go"
)

// To wake a watcher and carry a message to its client costs far more than one more event in that
// message. So a tenant's watchers are woken only so often, and beyond that their events wait for
// company. Otherwise they would take the cores from the runs that they watch.
const (
	wakesPerCore = 5000
	// burst is how much of a quiet time's allowance can be used at once.
	burst = 200 * time.Millisecond
)

// audience is who listens on one subject.
type audience struct {
	tenant       string
	subscription *nats.Subscription
	mailboxes    map[*mailbox]struct{}
	// due is set while it waits to be woken.
	due bool
}

func (f *Feed) post(subject string, l letter) {
	f.mu.Lock()
	defer f.mu.Unlock()
	listeners := f.audiences[subject]
	if listeners == nil {
		return
	}
	size := l.size()
	for box := range listeners.mailboxes {
		box.put(l, size)
	}
	if listeners.due {
		return
	}
	if wait := f.turns.take(listeners.tenant, len(listeners.mailboxes), time.Now()); wait <= 0 {
		listeners.wake()
	} else {
		listeners.due = true
		time.AfterFunc(wait, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			listeners.wake()
		})
	}
}

// wake needs the feed's lock.
func (a *audience) wake() {
	a.due = false
	for box := range a.mailboxes {
		box.ring()
	}
}

// turns has the time up to which each tenant has used its allowance.
type turns map[string]time.Time

// take returns how long so many watchers must wait to be woken.
func (t turns) take(tenant string, watchers int, now time.Time) time.Duration {
	wait := max(t[tenant].Sub(now), -burst)
	t[tenant] = now.Add(wait + time.Duration(watchers)*time.Second/time.Duration(wakesPerCore*runtime.GOMAXPROCS(0)))
	return wait
}

// listen sends a mailbox what arrives on a subject, until leave is called.
func (f *Feed) listen(tenant, subject string, box *mailbox) (leave func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	listeners := f.audiences[subject]
	if listeners == nil {
		subscription, err := f.conn.ChanSubscribe(subject, f.deltas)
		if err != nil {
			return nil, fmt.Errorf("subscribing to deltas: %w", err)
		}
		listeners = &audience{tenant: tenant, subscription: subscription, mailboxes: map[*mailbox]struct{}{}}
		f.audiences[subject] = listeners
	}
	listeners.mailboxes[box] = struct{}{}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if delete(listeners.mailboxes, box); len(listeners.mailboxes) == 0 {
			_ = listeners.subscription.Unsubscribe()
			delete(f.audiences, subject)
		}
	}, nil
}
