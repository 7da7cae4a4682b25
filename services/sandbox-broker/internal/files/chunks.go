package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Objects are in the object store's own format, but are written a chunk at a time. nats.go's Put sends
// thousands of chunks ahead of their acknowledgements, and leaves them behind when it is cancelled.

// chunkSize stays under NATS's default payload limit, and makes few syncs.
const chunkSize = 512 << 10

func infoSubject(key string) string {
	return "$O." + topology.FilesBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(key))
}

// write stores the chunks, and then info, which makes the object exist.
func (s *Store) write(ctx context.Context, info *jetstream.ObjectInfo, content io.Reader) error {
	digest := sha256.New()
	var chunk bytes.Buffer
	for {
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(content, chunkSize))
		if err != nil {
			return err
		} else if n == 0 {
			break
		}
		info.Size += uint64(n)
		info.Chunks++
		if err := s.CheckSize(info.Metadata[filestore.NameKey], int64(info.Size)); err != nil {
			return err
		}
		digest.Write(chunk.Bytes())
		if err := s.publish(ctx, filestore.ChunkSubject(info.NUID), chunk.Bytes()); err != nil {
			return err
		}
	}
	info.Digest = jetstream.GetObjectDigestValue(digest)
	encoded, err := json.Marshal(info)
	if err != nil {
		return err
	}
	return s.publish(ctx, infoSubject(info.Name), encoded)
}

// publish waits for the acknowledgement even if ctx ends, so that no message lands after a purge.
func (s *Store) publish(ctx context.Context, subject string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := s.js.Publish(context.WithoutCancel(ctx), subject, data); err != nil {
		return StorageError{Err: fmt.Errorf("storing a file: %w", err)}
	}
	return nil
}

// purge takes the info last, so that a deletion which is cut short can be made again.
func (s *Store) purge(ctx context.Context, tenant, id string) error {
	for _, subject := range []string{filestore.ChunkSubject(id), infoSubject(filestore.Key(tenant, id))} {
		if err := s.stream.Purge(context.WithoutCancel(ctx), jetstream.WithPurgeSubject(subject)); err != nil {
			return StorageError{Err: fmt.Errorf("deleting a file: %w", err)}
		}
	}
	return nil
}
