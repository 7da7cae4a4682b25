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

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// ErrNotFound means that a tenant has no file with an id.
var ErrNotFound = filestore.ErrNotFound

// InvalidError is a name or a media type that a file cannot have.
type InvalidError struct{ error }

// TooLargeError is a file over limits.file.
type TooLargeError struct{ error }

// StorageError is a call that NATS refused or did not answer. The same call may succeed later.
type StorageError = filestore.StorageError

// Store holds every tenant's files. A file never changes.
type Store struct {
	*filestore.Reader
	js     jetstream.JetStream
	stream jetstream.Stream
	limit  units.Size
}

// Open binds to the bucket.
func Open(ctx context.Context, js jetstream.JetStream, limit units.Size) (*Store, error) {
	reader, err := filestore.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, filestore.Stream)
	if err != nil {
		return nil, fmt.Errorf("opening the file store: %w", err)
	}
	return &Store{reader, js, stream, limit}, nil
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
		ObjectMeta: jetstream.ObjectMeta{Name: filestore.Key(tenant, id), Metadata: map[string]string{filestore.NameKey: name, filestore.MimeTypeKey: mimeType}},
		Bucket:     topology.FilesBucket,
		NUID:       id,
	}
	if err := s.write(ctx, info, buffered); err != nil {
		return nil, errors.Join(err, s.purge(ctx, tenant, id))
	}
	return filestore.Describe(info), nil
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
