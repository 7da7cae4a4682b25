// Package apikey keeps API keys. The scheduler writes them, and every service reads the one behind
// each call, so that a revocation holds at once.
package apikey

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/key/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// AnyTenant stands for all of them.
const AnyTenant = "*"

// ErrNotFound means that a tenant has no key with an id.
var ErrNotFound = errors.New("there is no such key")

// Store is safe for concurrent use.
type Store struct {
	js    jetstream.JetStream
	bound atomic.Pointer[jetstream.KeyValue]
}

// New touches nothing, so a service starts no slower for it.
func New(js jetstream.JetStream) *Store {
	return &Store{js: js}
}

func (s *Store) bucket(ctx context.Context) (jetstream.KeyValue, error) {
	if bound := s.bound.Load(); bound != nil {
		return *bound, nil
	}
	bucket, err := s.js.KeyValue(ctx, topology.KeysBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the API keys: %w", err)
	}
	s.bound.Store(&bucket)
	return bucket, nil
}

// NewID returns an id that sorts by its time.
func NewID(now time.Time) string {
	id := slices.Concat(binary.BigEndian.AppendUint64(nil, uint64(now.UnixMicro()))[1:], make([]byte, 8))
	_, _ = rand.Read(id[7:])
	return "key_" + strings.ToLower(base32.HexEncoding.EncodeToString(id))
}

// Hash returns what is kept of a token. A token is random, so nothing is gained by a slow hash.
func Hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Add stores a new key, which has no token in it.
func (s *Store) Add(ctx context.Context, key *keyv1.Key, token string) error {
	return s.put(ctx, &storedv1.StoredKey{Key: key, TokenHash: Hash(token)}, 0)
}

func (s *Store) put(ctx context.Context, stored *storedv1.StoredKey, revision uint64) error {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	data, err := proto.Marshal(stored)
	if err != nil {
		return err
	}
	if _, err := bucket.Update(ctx, stored.GetKey().GetTenant()+"."+stored.GetKey().GetId(), data, revision); err != nil {
		return fmt.Errorf("storing the key: %w", err)
	}
	return nil
}

// Get returns a key of one tenant.
func (s *Store) Get(ctx context.Context, tenant, id string) (*storedv1.StoredKey, error) {
	stored, _, err := s.get(ctx, tenant, id)
	return stored, err
}

func (s *Store) get(ctx context.Context, tenant, id string) (*storedv1.StoredKey, uint64, error) {
	if !topology.ValidName(tenant) || !topology.ValidName(id) {
		return nil, 0, ErrNotFound
	}
	bucket, err := s.bucket(ctx)
	if err != nil {
		return nil, 0, err
	}
	entry, err := bucket.Get(ctx, tenant+"."+id)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, ErrNotFound
	} else if err != nil {
		return nil, 0, fmt.Errorf("reading the API key: %w", err)
	}
	stored := &storedv1.StoredKey{}
	return stored, entry.Revision(), proto.Unmarshal(entry.Value(), stored)
}

// Revoke ends a key, unless that has been done.
func (s *Store) Revoke(ctx context.Context, tenant, id string, now time.Time) (*keyv1.Key, error) {
	for {
		stored, revision, err := s.get(ctx, tenant, id)
		if err != nil || stored.GetKey().GetRevokeTime() != nil {
			return stored.GetKey(), err
		}
		stored.Key.RevokeTime = timestamppb.New(now)
		if err := s.put(ctx, stored, revision); !topology.Overtaken(err) {
			return stored.GetKey(), err
		}
	}
}

// List returns a tenant's keys, oldest first. An id that is not empty picks one.
func (s *Store) List(ctx context.Context, tenant, id string) ([]*keyv1.Key, error) {
	if id == "" {
		id = "*"
	} else if !topology.ValidName(id) {
		return nil, nil
	}
	bucket, err := s.bucket(ctx)
	if err != nil {
		return nil, err
	}
	watcher, err := bucket.Watch(ctx, tenant+"."+id, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("listing the API keys: %w", err)
	}
	defer func() { _ = watcher.Stop() }()
	var keys []*keyv1.Key
	for entry := range watcher.Updates() {
		if entry == nil {
			slices.SortFunc(keys, func(a, b *keyv1.Key) int { return strings.Compare(a.GetId(), b.GetId()) })
			return keys, nil
		}
		stored := &storedv1.StoredKey{}
		if err := proto.Unmarshal(entry.Value(), stored); err != nil {
			return nil, fmt.Errorf("reading the key %s: %w", entry.Key(), err)
		}
		keys = append(keys, stored.GetKey())
	}
	return nil, fmt.Errorf("listing the API keys: %w", cmp.Or(ctx.Err(), nats.ErrConnectionClosed))
}
