// Package blob keeps immutable bytes in JetStream's object store, by their digest.
package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// chunkSize stays under NATS's default payload limit, and makes few syncs.
	chunkSize = 512 << 10
	timeout   = time.Minute
)

// Store holds blobs. Each belongs to an owner within a tenant, and is shared with no other, so
// that it can be deleted with its owner.
type Store struct {
	objects jetstream.ObjectStore
	stream  jetstream.Stream
}

// Open binds to the bucket.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	objects, err := js.ObjectStore(ctx, topology.BlobsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the blob store: %w", err)
	}
	stream, err := js.Stream(ctx, "OBJ_"+topology.BlobsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the blob store: %w", err)
	}
	return &Store{objects, stream}, nil
}

// Digest returns the SHA-256 of data in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Put stores data durably and returns its digest.
func (s *Store) Put(ctx context.Context, tenant, owner string, data []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	digest := Digest(data)
	meta := jetstream.ObjectMeta{Name: name(tenant, owner, digest), Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunkSize}}
	if _, err := s.objects.Put(ctx, meta, bytes.NewReader(data)); err != nil {
		return "", fmt.Errorf("storing a blob: %w", err)
	}
	return digest, nil
}

// Get returns a blob's bytes, or a DATA_LOSS status when they will never come.
func (s *Store) Get(ctx context.Context, tenant, owner, digest string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	data, err := s.objects.GetBytes(ctx, name(tenant, owner, digest))
	switch {
	case errors.Is(err, jetstream.ErrObjectNotFound), errors.Is(err, jetstream.ErrDigestMismatch), err == nil && Digest(data) != digest:
		return nil, status.Errorf(codes.DataLoss, "the blob %s is missing or damaged", digest)
	case err != nil:
		return nil, fmt.Errorf("reading the blob %s: %w", digest, err)
	default:
		return data, nil
	}
}

// Delete removes a blob, if it is there. The object store's own Delete would keep a marker for ever.
func (s *Store) Delete(ctx context.Context, tenant, owner, digest string) error {
	const prefix = "$O." + topology.BlobsBucket
	info, err := s.objects.GetInfo(ctx, name(tenant, owner, digest))
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil
	}
	if err == nil {
		err = s.stream.Purge(ctx, jetstream.WithPurgeSubject(prefix+".C."+info.NUID))
	}
	if err == nil {
		err = s.stream.Purge(ctx, jetstream.WithPurgeSubject(prefix+".M."+base64.URLEncoding.EncodeToString([]byte(info.Name))))
	}
	if err != nil {
		return fmt.Errorf("deleting the blob %s: %w", digest, err)
	}
	return nil
}

func name(tenant, owner, digest string) string {
	return tenant + "/" + owner + "/" + digest
}
