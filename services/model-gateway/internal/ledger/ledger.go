// Package ledger keeps accounts that any number of gateways draw on, and that none can overdraw.
//
// An account is one value in a bucket, with an entry for each gateway that has used it. A gateway
// changes only its own entry, which it knows by heart, so any write is safe to repeat. A call may go
// ahead once a compare-and-set has stored a value that includes its hold and is within the cap.
package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// closeTimeout is how long Close waits for the last calls' true charges to be stored.
const closeTimeout = 2 * time.Second

// Cap bounds an account.
type Cap struct {
	// Account is the account's key in the bucket.
	Account string
	Limit   Amount
	// Lapses is set when the holds of a gateway that has died are free again. Otherwise nobody
	// knows what became of its calls, and they count in full for good.
	Lapses bool
	// Deletable must be set for an account that Delete may remove. It costs each write a second sync.
	Deletable bool
}

// Ledger is one gateway's hand in the accounts. It is safe for concurrent use.
type Ledger struct {
	id       string
	js       jetstream.JetStream
	conn     *nats.Conn
	bucket   jetstream.KeyValue
	stream   jetstream.Stream
	presence *nats.Subscription
	log      *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	writers sync.WaitGroup

	// mu guards every account and hold, so that a hold is taken on all its accounts at once.
	mu       sync.Mutex
	accounts map[string]*account
	// stale has the accounts whose waiting holds are due a review.
	stale []*account
}

// Open returns a ledger, which its owner must Close.
func Open(ctx context.Context, js jetstream.JetStream, log *slog.Logger) (*Ledger, error) {
	l := &Ledger{id: rand.Text()[:12], js: js, conn: js.Conn(), log: log, accounts: map[string]*account{}}
	var err error
	if l.bucket, err = js.KeyValue(ctx, topology.LedgerBucket); err == nil {
		l.stream, err = js.Stream(ctx, "KV_"+topology.LedgerBucket)
	}
	if err == nil {
		l.presence, err = l.conn.Subscribe(topology.GatewaySubject(l.id), func(ping *nats.Msg) { _ = ping.Respond(nil) })
	}
	if err != nil {
		return nil, fmt.Errorf("opening the ledger: %w", err)
	}
	l.ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	return l, nil
}

// Close stores what has been settled. Every hold must have ended.
func (l *Ledger) Close() {
	defer l.stop()
	defer time.AfterFunc(closeTimeout, l.stop).Stop()
	l.writers.Wait()
	_ = l.presence.Unsubscribe()
}

// Balance returns what an account has been charged, and what is held for calls in flight.
func (l *Ledger) Balance(ctx context.Context, limit Cap) (spent, held Amount, err error) {
	a := l.use(limit)
	defer l.leave(a)
	if err := a.read(ctx, 0); err != nil {
		return spent, held, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	spent, held = a.balance()
	return spent, held, nil
}

// Delete removes the accounts whose keys go on from a prefix with a dot.
func (l *Ledger) Delete(ctx context.Context, prefix string) error {
	subject := topology.LedgerSubject(prefix + ".>")
	// A purge is synced even when it finds nothing.
	if _, err := l.stream.GetLastMsgForSubject(ctx, subject); err != nil {
		return unlessMissing(err)
	}
	return l.stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

// use keeps an account in memory until leave.
func (l *Ledger) use(limit Cap) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[limit.Account]
	if a == nil {
		a = &account{Ledger: l, key: limit.Account, lapses: limit.Lapses, deletable: limit.Deletable}
		l.accounts[a.key] = a
	}
	a.users++
	return a
}

func (l *Ledger) leave(a *account) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a.leaveLocked()
}
