// Package filestore reads users' files from JetStream's object store, which only the
// sandbox-broker writes.
package filestore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Stream is the one under the bucket.
const Stream = "OBJ_" + topology.FilesBucket

// The keys of an object's metadata.
const (
	NameKey     = "name"
	MimeTypeKey = "mime_type"
)

var (
	// ErrNotFound means that a tenant has no file with an id.
	ErrNotFound = errors.New("there is no such file")
	// ErrDamaged means that a file's content is not what was stored.
	ErrDamaged = errors.New("it is damaged in the store")
)

// StorageError is a call that NATS refused or did not answer. The same call may succeed later.
type StorageError struct{ Err error }

func (e StorageError) Error() string { return e.Err.Error() }
func (e StorageError) Unwrap() error { return e.Err }

// Reader reads every tenant's files. A file never changes.
type Reader struct {
	objects jetstream.ObjectStore
	stream  jetstream.Stream
	batches *semaphore.Weighted
}

// Open binds to the bucket.
func Open(ctx context.Context, js jetstream.JetStream) (*Reader, error) {
	objects, err := js.ObjectStore(ctx, topology.FilesBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the file store: %w", err)
	}
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return nil, fmt.Errorf("opening the file store: %w", err)
	}
	return &Reader{objects, stream, semaphore.NewWeighted(mostBatches)}, nil
}

// Get describes a file, and returns a reader that fetches its content as it is read.
func (r *Reader) Get(ctx context.Context, tenant, id string) (*corev1.File, io.Reader, error) {
	if !topology.ValidName(id) {
		return nil, nil, ErrNotFound
	}
	info, err := r.objects.GetInfo(ctx, Key(tenant, id))
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil, nil, ErrNotFound
	} else if err != nil {
		return nil, nil, StorageError{fmt.Errorf("looking up the file %s: %w", id, err)}
	}
	return Describe(info), &chunkReader{ctx: ctx, store: r, info: info, left: int(info.Chunks), digest: sha256.New()}, nil
}

// Key is the name of a file's object.
func Key(tenant, id string) string {
	return tenant + "/" + id
}

// ChunkSubject is where a file's content is.
func ChunkSubject(id string) string {
	return "$O." + topology.FilesBucket + ".C." + id
}

// Describe returns the file that an object is.
func Describe(info *jetstream.ObjectInfo) *corev1.File {
	return &corev1.File{Id: info.NUID, Name: info.Metadata[NameKey], MimeType: info.Metadata[MimeTypeKey], Size: int64(info.Size)}
}

// ShownType returns the media type that a file's first bytes have, if models can be shown that type.
func ShownType(start []byte) string {
	switch mimeType := http.DetectContentType(start); mimeType {
	case "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf":
		return mimeType
	default:
		return ""
	}
}
