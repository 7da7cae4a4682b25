package limit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// shortWait is the longest that a call waits here. A run waits for longer on a durable timer.
const shortWait = 2 * time.Second

// meter is two buckets that each hold a minute's worth, and refill evenly, as providers' own do.
type meter struct {
	rates  config.Rates
	bucket jetstream.KeyValue
	key    string
	// owed is by how many tokens the guesses for ended calls were off. The next call books it.
	owed atomic.Int64
	// mu keeps this gateway's own calls from racing for the stored levels.
	mu sync.Mutex
}

// levels are the times at which the buckets will be full again, as they are stored.
type levels struct {
	Requests time.Time `json:"requests,omitzero"`
	Tokens   time.Time `json:"tokens,omitzero"`
}

// Full is the error of a call for which a rate has no room yet.
type Full struct {
	// Setting names the rate, and Wait is how long it will have no room.
	Setting string
	Wait    time.Duration
}

func (f *Full) Error() string {
	return fmt.Sprintf("the provider's %s has no room for the call for %s", f.Setting, f.Wait.Round(time.Second))
}

// take returns how many tokens it booked, which is never more than an empty bucket can earn.
func (m *meter) take(ctx context.Context, tokens int64) (int64, error) {
	tokens = min(tokens, m.rates.TokensPerMinute)
	wait, err := m.book(ctx, tokens)
	for topology.Overtaken(err) {
		wait, err = m.book(ctx, tokens)
	}
	if err != nil {
		return 0, err
	}
	select {
	case <-time.After(wait):
		return tokens, nil
	case <-ctx.Done():
		return tokens, ctx.Err()
	}
}

// book takes a call's share, if there will soon be room for it, and returns how soon.
func (m *meter) book(ctx context.Context, tokens int64) (time.Duration, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var stored levels
	var revision uint64
	value, err := m.bucket.Get(ctx, m.key)
	if err == nil {
		revision, err = value.Revision(), json.Unmarshal(value.Value(), &stored)
	}
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, err
	}

	now, owed := time.Now(), m.owed.Load()
	stored.Tokens = stored.Tokens.Add(timeFor(owed, m.rates.TokensPerMinute))
	full := &Full{}
	draw := func(level *time.Time, setting string, share time.Duration) {
		ahead := max(level.Sub(now), 0) + share
		if *level = now.Add(ahead); share > 0 && ahead-time.Minute > full.Wait {
			full.Setting, full.Wait = setting, ahead-time.Minute
		}
	}
	draw(&stored.Requests, "requests_per_minute", timeFor(1, m.rates.RequestsPerMinute))
	draw(&stored.Tokens, "tokens_per_minute", timeFor(tokens, m.rates.TokensPerMinute))
	if full.Wait > shortWait {
		return 0, full
	}
	next, _ := json.Marshal(stored)
	if _, err := m.bucket.Update(ctx, m.key, next, revision); err != nil {
		return 0, err
	}
	m.owed.Add(-owed)
	return full.Wait, nil
}

// timeFor returns how long a rate takes to earn a count, up to an hour. No rate takes no time.
func timeFor(count, perMinute int64) time.Duration {
	if perMinute == 0 {
		return 0
	}
	return time.Duration(min(float64(count)/float64(perMinute), 60) * float64(time.Minute))
}
