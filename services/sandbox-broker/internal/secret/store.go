// Package secret keeps users' secrets encrypted, puts them into headers and takes them out of replies.
package secret

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
)

const (
	// format is the version of a record: AES-256-GCM, with a random nonce before the ciphertext.
	format       = 1
	largestValue = 64 * units.KiB
	listTimeout  = 30 * time.Second
)

var namePattern = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)

// NotFoundError is a name that a tenant has no secret of.
type NotFoundError struct{ error }

// InvalidError is a secret that cannot be stored, or used, in the way that was asked.
type InvalidError struct{ error }

// UnreadableError is a stored secret that this server cannot decrypt.
type UnreadableError struct{ error }

// StorageError is a read that NATS refused or did not answer. The same read may succeed later.
type StorageError struct{ error }

func (e StorageError) Unwrap() error { return e.error }

// Info is all of a secret but its value.
type Info struct {
	Name       string    `json:"name"`
	Hosts      []string  `json:"hosts"`
	AllowEnv   bool      `json:"allow_env"`
	UpdateTime time.Time `json:"update_time"`
}

// Secret is a decrypted secret.
type Secret struct {
	Info
	Value string
}

// record is what the key TENANT.NAME holds.
type record struct {
	Format int `json:"format"`
	Info
	Sealed []byte `json:"sealed"`
}

// binding is authenticated with the value, so that whoever can write to NATS can neither move a
// value to another key nor widen where it goes.
func (r *record) binding(key string) []byte {
	return []byte(jsontext.Of([]any{r.Format, key, r.Name, r.Hosts, r.AllowEnv}))
}

// Store holds every tenant's secrets. It caches none, so a change holds from the next call on.
type Store struct {
	records jetstream.KeyValue
	cipher  cipher.AEAD
}

// Open binds to the bucket.
func Open(ctx context.Context, js jetstream.JetStream, keys *auth.Keyring) (*Store, error) {
	records, err := js.KeyValue(ctx, topology.SecretsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the secret store: %w", err)
	}
	key, err := keys.SecretsKey()
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	return &Store{records, gcm}, err
}

// Put stores a secret, and returns it with its time and with its hosts in their one spelling.
func (s *Store) Put(ctx context.Context, tenant string, secret Secret) (Info, error) {
	switch {
	case !namePattern.MatchString(secret.Name):
		return Info{}, InvalidError{fmt.Errorf("%.80q cannot be a secret's name; use up to 128 letters, digits and underscores, not starting with a digit", secret.Name)}
	case strings.TrimSpace(secret.Value) == "":
		return Info{}, InvalidError{errors.New("the secret's value is empty")}
	case units.Size(len(secret.Value)) > largestValue:
		return Info{}, InvalidError{fmt.Errorf("the secret's value is over the limit of %s", largestValue)}
	}
	stored := record{Format: format, Info: Info{Name: secret.Name, AllowEnv: secret.AllowEnv, UpdateTime: time.Now().UTC()}}
	for _, host := range secret.Hosts {
		pattern, err := egress.ParsePattern(host)
		if err != nil {
			return Info{}, InvalidError{err}
		}
		if !slices.Contains(stored.Hosts, pattern.String()) {
			stored.Hosts = append(stored.Hosts, pattern.String())
		}
	}
	key := keyOf(tenant, secret.Name)
	stored.Sealed = s.cipher.Seal(nil, nil, []byte(secret.Value), stored.binding(key))
	if _, err := s.records.PutString(ctx, key, jsontext.Of(stored)); err != nil {
		return Info{}, fmt.Errorf("storing the secret %s: %w", secret.Name, err)
	}
	return stored.Info, nil
}

// Get decrypts a secret.
func (s *Store) Get(ctx context.Context, tenant, name string) (Secret, error) {
	entry, err := s.entry(ctx, tenant, name)
	if errors.As(err, new(NotFoundError)) {
		return Secret{}, fmt.Errorf("%w; store it with `runmesh secrets set`", err)
	} else if err != nil {
		return Secret{}, err
	}
	var stored record
	if json.Unmarshal(entry.Value(), &stored) != nil || stored.Format != format {
		return Secret{}, UnreadableError{fmt.Errorf("the secret %s is in a format that this version of runmesh cannot read; upgrade, or store it again", name)}
	}
	value, err := s.cipher.Open(nil, nil, stored.Sealed, stored.binding(keyOf(tenant, name)))
	if err != nil {
		return Secret{}, UnreadableError{fmt.Errorf("the secret %s cannot be decrypted, because RUNMESH_SECRET or its record has changed since it was stored; restore that, or store it again", name)}
	}
	return Secret{stored.Info, string(value)}, nil
}

// List describes, in order, a tenant's secrets whose names come after one, unreadable secrets too.
func (s *Store) List(ctx context.Context, tenant, after string) ([]Info, error) {
	if after != "" && !namePattern.MatchString(after) {
		return nil, InvalidError{errors.New("the page token is not one that this list returned")}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	watcher, err := s.records.Watch(ctx, keyOf(tenant, "*"), jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("listing secrets: %w", err)
	}
	defer func() { _ = watcher.Stop() }()
	var all []Info
	for entry := range watcher.Updates() {
		if entry == nil {
			slices.SortStableFunc(all, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
			return slices.CompactFunc(all, func(a, b Info) bool { return a.Name == b.Name }), nil
		}
		var stored record
		_ = json.Unmarshal(entry.Value(), &stored)
		if _, stored.Name, _ = strings.Cut(entry.Key(), "."); stored.Name > after {
			all = append(all, stored.Info)
		}
	}
	return nil, fmt.Errorf("listing secrets: %w", cmp.Or(ctx.Err(), context.DeadlineExceeded))
}

// Delete removes a secret.
func (s *Store) Delete(ctx context.Context, tenant, name string) error {
	if _, err := s.entry(ctx, tenant, name); err != nil {
		return err
	}
	if err := s.records.Purge(ctx, keyOf(tenant, name)); err != nil {
		return fmt.Errorf("deleting the secret %s: %w", name, err)
	}
	return nil
}

func (s *Store) entry(ctx context.Context, tenant, name string) (jetstream.KeyValueEntry, error) {
	missing := NotFoundError{fmt.Errorf("there is no secret %.130q", name)}
	if !namePattern.MatchString(name) {
		return nil, missing
	}
	entry, err := s.records.Get(ctx, keyOf(tenant, name))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, missing
	} else if err != nil {
		return nil, StorageError{fmt.Errorf("reading the secret %s: %w", name, err)}
	}
	return entry, nil
}

func keyOf(tenant, name string) string {
	return tenant + "." + name
}
