// Package replica reaches the replicas of one service. It knows only their addresses and whether
// they answer, and agrees with nobody about that: the journal decides, so a wrong view costs time
// and never a result.
package replica

import (
	"context"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// ErrLost means that a replica has been silent for too long while another has answered.
var ErrLost = errors.New("the replica does not answer")

// Set is the replicas of a service. As a connection, it takes each call to any that is up. It is
// safe for concurrent use.
type Set struct {
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu       sync.Mutex
	replicas map[string]*Replica
	// clock counts only the time in which some replica was up. So neither an outage of them all, nor a
	// pause of this process, makes one look lost. heard is when each id last answered, by that clock.
	clock time.Duration
	heard map[string]time.Duration
	// changed is closed, and replaced, whenever a waiter should look again.
	changed chan struct{}
}

// One returns the set of a service that has one replica and can have no other, as in a single process.
// That replica has no id, and is always taken to be up.
func One(conn *grpc.ClientConn) *Set {
	conn.Connect()
	return &Set{stop: func() {}, replicas: map[string]*Replica{"": {conn: conn, up: true, sole: true}}}
}

// Close drops the connections.
func (s *Set) Close() {
	s.stop()
	s.watching.Wait()
	for _, r := range s.replicas {
		_ = r.conn.Close()
	}
}

// await returns once look, which is called with the lock, has found something.
func await[T any](ctx context.Context, s *Set, look func() (T, bool)) (T, error) {
	for {
		s.mu.Lock()
		found, ok := look()
		changed := s.changed
		s.mu.Unlock()
		if ok {
			return found, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return found, ctx.Err()
		}
	}
}

// pick returns the replica that is up and ranks first for a key, or nil. Every caller ranks alike, and
// a replica that comes or goes moves only its own keys. An empty key is a random one.
func (s *Set) pick(key string) (best *Replica) {
	var highest uint64
	for _, r := range s.replicas {
		if rank := Rank(key, r.id); r.ready() && (best == nil || rank > highest) {
			best, highest = r, rank
		}
	}
	return best
}

// Rank is the weight of rendezvous hashing.
func Rank(key, id string) uint64 {
	if key == "" {
		return rand.Uint64()
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(key + " " + id))
	return rand.NewPCG(hash.Sum64(), 0).Uint64()
}

// Any waits for a replica that is up, and prefers the same one for the same key.
func (s *Set) Any(ctx context.Context, key string) (*Replica, error) {
	return await(ctx, s, func() (*Replica, bool) {
		r := s.pick(key)
		return r, r != nil
	})
}

// named returns the replica with an id if it is up, and else whether it is lost.
func (s *Set) named(id string, patience time.Duration) (found *Replica, lost bool) {
	for _, r := range s.replicas {
		if r.sole || r.id == id && r.ready() {
			return r, false
		}
	}
	if _, known := s.heard[id]; !known {
		s.heard[id] = s.clock
	}
	return nil, (id == "" || s.clock-s.heard[id] >= patience) && s.pick("") != nil
}

// Named waits for the replica with an id, or returns ErrLost.
func (s *Set) Named(ctx context.Context, id string, patience time.Duration) (*Replica, error) {
	r, err := await(ctx, s, func() (*Replica, bool) {
		r, lost := s.named(id, patience)
		return r, r != nil || lost
	})
	if r == nil && err == nil {
		return nil, ErrLost
	}
	return r, err
}

// Place returns the id of the replica that is to hold something: the one that does, unless that is
// lost. It does not wait.
func (s *Set) Place(key, holder string, patience time.Duration) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r, lost := s.named(holder, patience); {
	case r != nil:
		return r.id
	case lost:
		if next := s.pick(key); next != nil {
			return next.id
		}
	}
	return holder
}

// Heard waits for any replica to be up, and returns the ids of all that are not lost.
func (s *Set) Heard(ctx context.Context, patience time.Duration) ([]string, error) {
	return await(ctx, s, func() (ids []string, ok bool) {
		for _, r := range s.replicas {
			if r.sole {
				return []string{""}, true
			}
			// One that has never answered may be draining or frozen, with calls in flight.
			if !r.probed || r.id == "" && s.clock < patience {
				return nil, false
			}
		}
		for id, at := range s.heard {
			if id != "" && s.clock-at < patience {
				ids = append(ids, id)
			}
		}
		return ids, s.pick("") != nil
	})
}

// Up returns the replicas that are.
func (s *Set) Up() []*Replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []*Replica
	for _, r := range s.replicas {
		all = append(all, r)
	}
	return slices.DeleteFunc(all, func(r *Replica) bool { return !r.ready() })
}

// Invoke makes a unary call.
func (s *Set) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	r, err := s.Any(ctx, "")
	if err != nil {
		return status.FromContextError(err).Err()
	}
	return r.Invoke(ctx, method, request, reply, options...)
}

// NewStream starts a streaming call.
func (s *Set) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	r, err := s.Any(ctx, "")
	if err != nil {
		return nil, status.FromContextError(err).Err()
	}
	return r.NewStream(ctx, kind, method, options...)
}
