// Package files keeps users' files in JetStream's object store.
package files

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/internal/units"
)

// The keys of an object's metadata.
const (
	nameKey     = "name"
	mimeTypeKey = "mime_type"
)

// ErrNotFound means that a tenant has no file with an id.
var ErrNotFound = errors.New("there is no such file")

// InvalidError is a name or a media type that a file cannot have.
type InvalidError struct{ error }

// TooLargeError is a file over limits.file.
type TooLargeError struct{ error }

// StorageError is a call that NATS refused or did not answer. The same call may succeed later.
type StorageError struct{ error }

func (e StorageError) Unwrap() error { return e.error }

// Store holds every tenant's files. A file never changes.
type Store struct {
	js      jetstream.JetStream
	objects jetstream.ObjectStore
	stream  jetstream.Stream
	limit   units.Size
	batches *semaphore.Weighted
}

// Open binds to the bucket.
func Open(ctx context.Context, js jetstream.JetStream, limit units.Size) (*Store, error) {
	objects, err := js.ObjectStore(ctx, topology.FilesBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the file store: %w", err)
	}
	stream, err := js.Stream(ctx, "OBJ_"+topology.FilesBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the file store: %w", err)
	}
	return &Store{js, objects, stream, limit, semaphore.NewWeighted(mostBatches)}, nil
}

// CheckSize returns a TooLargeError for a file that Put would refuse.
func (s *Store) CheckSize(name string, size int64) error {
	if size > int64(s.limit) {
		return TooLargeError{config.TooLarge(fmt.Sprintf("the file %q", name), "file", s.limit)}
	}
	return nil
}

// Put stores a file durably, or else stores nothing. An empty mimeType is inferred.
func (s *Store) Put(ctx context.Context, tenant, name, mimeType string, content io.Reader) (*corev1.File, error) {
	if err := errors.Join(CheckName(name), checkMimeType(mimeType)); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(&stickyReader{from: content})
	if mimeType == "" {
		start, _ := buffered.Peek(sniffLength)
		mimeType = inferMimeType(name, start)
	}
	id := strings.ToLower(rand.Text())
	info := &jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: key(tenant, id), Metadata: map[string]string{nameKey: name, mimeTypeKey: mimeType}},
		Bucket:     topology.FilesBucket,
		NUID:       id,
	}
	if err := s.write(ctx, info, buffered); err != nil {
		return nil, errors.Join(err, s.purge(ctx, tenant, id))
	}
	return describe(id, info), nil
}

// Get describes a file, and returns a reader that fetches its content as it is read.
func (s *Store) Get(ctx context.Context, tenant, id string) (*corev1.File, io.Reader, error) {
	if !topology.ValidName(id) {
		return nil, nil, ErrNotFound
	}
	info, err := s.objects.GetInfo(ctx, key(tenant, id))
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil, nil, ErrNotFound
	} else if err != nil {
		return nil, nil, StorageError{fmt.Errorf("looking up the file %s: %w", id, err)}
	}
	return describe(id, info), s.read(ctx, info), nil
}

// Delete removes a file, and succeeds when the tenant has none with the id.
func (s *Store) Delete(ctx context.Context, tenant, id string) error {
	// Chunks are kept by id alone, so only the lookup keeps this from another tenant's.
	if _, _, err := s.Get(ctx, tenant, id); errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return s.purge(ctx, tenant, id)
}

// Discard deletes files whose ids nobody has been told.
func (s *Store) Discard(ctx context.Context, tenant string, files []*corev1.File) error {
	for _, file := range files {
		if err := s.purge(ctx, tenant, file.GetId()); err != nil {
			return err
		}
	}
	return nil
}

func key(tenant, id string) string {
	return tenant + "/" + id
}

func describe(id string, info *jetstream.ObjectInfo) *corev1.File {
	return &corev1.File{Id: id, Name: info.Metadata[nameKey], MimeType: info.Metadata[mimeTypeKey], Size: int64(info.Size)}
}

// stickyReader repeats its first error, so that one which Peek met is not lost.
type stickyReader struct {
	from io.Reader
	err  error
}

func (r *stickyReader) Read(buffer []byte) (n int, err error) {
	if r.err == nil {
		n, r.err = r.from.Read(buffer)
	}
	return n, r.err
}
