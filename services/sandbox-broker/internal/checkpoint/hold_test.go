package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (r rig) release(holders ...string) {
	for _, holder := range holders {
		require.NoError(r.t, r.Release(r.t.Context(), tenant, holder))
	}
}

func TestDataGoesWithItsLastHolder(t *testing.T) {
	r := newRig(t)
	base := r.save(r.chain("base", ""), files{"a": "1"})
	fork := r.save(r.chain("fork.own", base), files{"a": "1", "b": "2"})
	require.NoError(t, r.Hold(t.Context(), tenant, "snapshot", fork))
	holders, err := r.Holders(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []Holder{{tenant, "base"}, {tenant, "fork"}, {tenant, "snapshot"}}, holders)

	r.release("base", "fork")
	require.NoError(t, r.Release(t.Context(), "other", "snapshot"))
	r.expect(fork, files{"a": "1", "b": "2"})
	r.release("snapshot")
	assert.ErrorIs(t, r.Hold(t.Context(), tenant, "late", fork), ErrNotFound)
	assert.Zero(t, r.state().Msgs)

	before := r.state().LastSeq
	r.release("snapshot", "nobody")
	assert.Equal(t, before, r.state().LastSeq, "a holder with nothing costs no write")
}

func TestASaveAfterTheReleaseLeavesNothing(t *testing.T) {
	r := newRig(t)
	chain := r.chain("run", "")
	r.save(chain, files{"a": "1"})
	r.release("run")
	require.ErrorIs(t, chain.Save(t.Context(), files{"a": "2"}.describe), ErrReleased)
	assert.Zero(t, r.state().Msgs)
}

// meddler calls before ahead of every write, and gives up the write if that fails.
type meddler struct {
	jetstream.JetStream
	before func() error
}

func (m meddler) Publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if err := m.before(); err != nil {
		return nil, err
	}
	return m.JetStream.Publish(ctx, subject, data, options...)
}

type meddledStream struct {
	jetstream.Stream
	before func() error
}

func (m meddledStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	if err := m.before(); err != nil {
		return err
	}
	return m.Stream.Purge(ctx, options...)
}

// atEachWrite runs a scenario once for each write of its store, with an event just before that write.
func (r rig) atEachWrite(scenario func(at func(event func() error) *Store)) {
	for turn, reached := 1, true; reached; turn++ {
		writes := 0
		reached = false
		scenario(func(event func() error) *Store {
			before := func() error {
				if writes++; writes != turn {
					return nil
				}
				reached = true
				return event()
			}
			return &Store{meddler{r.js, before}, meddledStream{r.stream, before}, r.leader}
		})
		require.True(r.t, reached || turn > 2, "the scenario made too few writes")
		require.Zero(r.t, r.state().Msgs, "something is left after an event before write %d", turn)
	}
}

// expectHeld checks that a Hold either kept all of a checkpoint, or said that it had gone.
func (r rig) expectHeld(err error, id string, want files) {
	if !errors.Is(err, ErrNotFound) {
		require.NoError(r.t, err)
		r.expect(id, want)
	}
}

func TestACrashAtAnyWriteLeavesWhatTheNextReleaseFinds(t *testing.T) {
	r, crash := newRig(t), func() error { return errors.New("crash") }
	r.atEachWrite(func(at func(func() error) *Store) {
		dying := rig{at(crash), t}
		chain := dying.chain("run", "")
		if chain.Save(t.Context(), files{"a": "1"}.describe) == nil && dying.Hold(t.Context(), tenant, "snapshot", chain.ID) == nil &&
			dying.Release(t.Context(), tenant, "run") == nil {
			r.expect(chain.ID, files{"a": "1"})
			_ = dying.Release(t.Context(), tenant, "snapshot")
		}
		holders, err := r.Holders(t.Context())
		require.NoError(t, err)
		for _, holder := range holders {
			r.release(holder.Name)
		}
	})
}

func TestAHoldAtAnyPointOfAReleaseGetsAllOrNothing(t *testing.T) {
	r := newRig(t)
	r.atEachWrite(func(at func(func() error) *Store) {
		id, held := r.save(r.chain("run", ""), files{"a": "1"}), ErrNotFound
		rig{at(func() error { held = r.Hold(t.Context(), tenant, "heir", id); return nil }), t}.release("run")
		r.expectHeld(held, id, files{"a": "1"})
		r.release("heir")
	})
}

func TestAReleaseAtAnyPointOfAHoldLeavesAllOrNothing(t *testing.T) {
	for _, released := range []string{"run", "heir"} {
		r := newRig(t)
		r.atEachWrite(func(at func(func() error) *Store) {
			id := r.save(r.chain("run", ""), files{"a": "1"})
			r.expectHeld(at(func() error { r.release(released); return nil }).Hold(t.Context(), tenant, "heir", id), id, files{"a": "1"})
			r.release("run", "heir")
		})
	}
}

func TestBrokersHoldAndReleaseAtOnce(t *testing.T) {
	r := newRig(t)
	id := r.save(r.chain("run", ""), files{"a": "1"})
	var brokers sync.WaitGroup
	for i := range 6 {
		brokers.Go(func() {
			for range 5 {
				holder := fmt.Sprint("heir", i)
				if err := r.Hold(t.Context(), tenant, holder, id); !errors.Is(err, ErrNotFound) && assert.NoError(t, err) {
					_, err = r.read(id)
					assert.NoError(t, err)
				}
				assert.NoError(t, errors.Join(r.Release(t.Context(), tenant, "run"), r.Release(t.Context(), tenant, holder)))
			}
		})
	}
	brokers.Wait()
	assert.Zero(t, r.state().Msgs)
}
