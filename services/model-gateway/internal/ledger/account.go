package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// pingTimeout is how long NATS has to say that a gateway is gone. One that is only slow is not.
	pingTimeout = 250 * time.Millisecond
	// writePause separates two tries at a write while NATS is away.
	writePause = 200 * time.Millisecond
)

// sheet is an account as it is stored.
type sheet struct {
	Gateways map[string]entry `json:"gateways"`
}

// entry is one gateway's part in an account.
type entry struct {
	Spent Amount `json:"spent,omitzero"`
	Held  Amount `json:"held,omitzero"`
}

// account is an account while this gateway has a use for it.
type account struct {
	*Ledger
	key       string
	deletable bool
	lapses    bool
	// io is held across each read and write of the bucket, and is taken before mu.
	io sync.Mutex

	users int
	own   entry
	// promised is for calls that are not about to be sent. It is never stored, so that a crash
	// charges them nothing.
	promised Amount
	waiting  []*Hold
	// first is the hold that waits for this account's room, and that no other may overtake.
	first *Hold

	others   map[string]entry
	dead     map[string]bool
	revision uint64
	readTime time.Time

	// next is the write that will carry the latest changes, and is nil when there are none.
	next    *write
	writing bool
}

// write is one storing of an account, which many changes may share.
type write struct {
	done chan struct{}
	// total is all that the stored value counts against the cap.
	total Amount
}

func (a *account) leaveLocked() {
	if a.users--; a.users == 0 {
		delete(a.accounts, a.key)
	}
}

// balance counts a dead gateway's holds as spent, or as nothing if they lapse.
func (a *account) balance() (spent, held Amount) {
	spent, held = a.own.Spent, a.own.Held.Add(1, a.promised)
	for id, other := range a.others {
		switch spent = spent.Add(1, other.Spent); {
		case !a.dead[id]:
			held = held.Add(1, other.Held)
		case !a.lapses:
			spent = spent.Add(1, other.Held)
		}
	}
	return spent, held
}

// read brings in other gateways' entries, unless they were read within an age.
func (a *account) read(ctx context.Context, age time.Duration) error {
	if a.readWithin(age) {
		return nil
	}
	a.io.Lock()
	defer a.io.Unlock()
	if a.readWithin(age) {
		return nil
	}
	return a.load(ctx)
}

func (a *account) readWithin(age time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.readTime.IsZero() && time.Since(a.readTime) < age
}

func (a *account) load(ctx context.Context) error {
	var stored sheet
	var revision uint64
	value, err := a.bucket.Get(ctx, a.key)
	if err == nil {
		revision, err = value.Revision(), json.Unmarshal(value.Value(), &stored)
	}
	if unlessMissing(err) != nil {
		return fmt.Errorf("reading the account %s: %w", a.key, err)
	}
	own, dead := stored.Gateways[a.id], map[string]bool{}
	delete(stored.Gateways, a.id)
	for id, other := range stored.Gateways {
		dead[id] = other.Held != Amount{} && !a.lives(id)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.readTime.IsZero() {
		a.own = own
	}
	a.others, a.dead, a.revision, a.readTime = stored.Gateways, dead, revision, time.Now()
	a.review(a)
	return nil
}

func (l *Ledger) lives(gateway string) bool {
	_, err := l.conn.Request(topology.GatewaySubject(gateway), nil, pingTimeout)
	return !errors.Is(err, nats.ErrNoResponders)
}

// review gives the holds that wait on some accounts another chance, in the order in which they came.
func (l *Ledger) review(accounts ...*account) {
	for l.stale = append(l.stale, accounts...); len(l.stale) > 0; {
		a := l.stale[0]
		l.stale = l.stale[1:]
		a.waiting = slices.DeleteFunc(a.waiting, (*Hold).decide)
	}
}

// changed has the gateway's entry stored in the background.
func (a *account) changed() *write {
	if a.next == nil {
		a.next = &write{done: make(chan struct{})}
	}
	if !a.writing {
		a.writing = true
		a.users++
		a.writers.Go(a.keepWriting)
	}
	return a.next
}

func (a *account) keepWriting() {
	for w := a.takeWrite(); w != nil; w = a.takeWrite() {
		for err := a.store(w); err != nil; err = a.store(w) {
			a.log.Warn("the ledger cannot be written", "account", a.key, "error", err)
			select {
			case <-a.ctx.Done():
				return
			case <-time.After(writePause):
			}
		}
		close(w.done)
	}
}

func (a *account) takeWrite() *write {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.next
	if a.next = nil; w == nil {
		a.writing = false
		a.leaveLocked()
	}
	return w
}

func (a *account) store(w *write) error {
	a.io.Lock()
	defer a.io.Unlock()
	for {
		value, total := a.snapshot()
		revision, err := a.update(value)
		if err == nil {
			a.revision, w.total = revision, total
			return nil
		}
		if !topology.Overtaken(err) {
			return err
		}
		if err := a.load(a.ctx); err != nil {
			return err
		}
	}
}

// update stores a value unless the account has changed since its revision.
func (a *account) update(value []byte) (revision uint64, err error) {
	if !a.deletable {
		return a.bucket.Update(a.ctx, a.key, value, a.revision)
	}
	ack, err := topology.Replace(a.ctx, a.js, topology.LedgerSubject(a.key), value, jetstream.WithExpectLastSequencePerSubject(a.revision))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func (a *account) snapshot() (value []byte, total Amount) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entries := map[string]entry{a.id: a.own}
	maps.Copy(entries, a.others)
	maps.DeleteFunc(entries, func(id string, e entry) bool { return e == entry{} || a.lapses && a.dead[id] })
	for _, e := range entries {
		total = total.Add(1, e.Spent).Add(1, e.Held)
	}
	value, _ = json.Marshal(sheet{entries})
	return value, total
}

func unlessMissing(err error) error {
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return err
}
