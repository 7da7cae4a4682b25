package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// Objects are in the object store's own format, but move one chunk at a time. nats.go's Put sends
// thousands of chunks ahead of their acknowledgements and leaves them behind when it is cancelled,
// and its Get gives a whole download one deadline.

// chunkSize stays under NATS's default payload limit even in base64, as a stream's API returns it.
const chunkSize = 512 << 10

func chunkSubject(id string) string {
	return "$O." + topology.FilesBucket + ".C." + id
}

func infoSubject(key string) string {
	return "$O." + topology.FilesBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(key))
}

// write stores the chunks, and then info, which makes the object exist.
func (s *Store) write(ctx context.Context, info *jetstream.ObjectInfo, content io.Reader) error {
	digest := sha256.New()
	var chunk bytes.Buffer
	for {
		if err := s.room(); err != nil {
			return err
		}
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(content, chunkSize))
		if err != nil {
			return err
		} else if n == 0 {
			break
		}
		info.Size += uint64(n)
		info.Chunks++
		if err := s.CheckSize(info.Metadata[nameKey], int64(info.Size)); err != nil {
			return err
		}
		digest.Write(chunk.Bytes())
		if err := s.publish(ctx, chunkSubject(info.NUID), chunk.Bytes()); err != nil {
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
		return fmt.Errorf("storing a file: %w", err)
	}
	return nil
}

func (s *Store) purge(ctx context.Context, tenant, id string) error {
	for _, subject := range []string{infoSubject(key(tenant, id)), chunkSubject(id)} {
		if err := s.stream.Purge(context.WithoutCancel(ctx), jetstream.WithPurgeSubject(subject)); err != nil {
			return fmt.Errorf("deleting a file: %w", err)
		}
	}
	return nil
}

func (s *Store) read(ctx context.Context, info *jetstream.ObjectInfo) io.Reader {
	return &chunkReader{ctx: ctx, stream: s.stream, info: info, digest: sha256.New()}
}

type chunkReader struct {
	ctx    context.Context
	stream jetstream.Stream
	info   *jetstream.ObjectInfo

	fetched  uint32
	sequence uint64
	digest   hash.Hash
	rest     []byte
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	if len(r.rest) == 0 {
		if r.fetched == r.info.Chunks {
			return 0, io.EOF
		}
		if err := r.fetch(); err != nil {
			return 0, fmt.Errorf("reading the file %s: %w", r.info.NUID, err)
		}
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

var errDamaged = errors.New("it is damaged in the store")

// fetch holds back the last chunk of a damaged file, so that no reader gets the full length of one.
func (r *chunkReader) fetch() error {
	message, err := r.stream.GetMsg(r.ctx, r.sequence+1, jetstream.WithGetMsgSubject(chunkSubject(r.info.NUID)))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return errDamaged
	} else if err != nil {
		return err
	}
	r.digest.Write(message.Data)
	if r.fetched+1 == r.info.Chunks && jetstream.GetObjectDigestValue(r.digest) != r.info.Digest {
		return errDamaged
	}
	r.fetched, r.sequence, r.rest = r.fetched+1, message.Sequence, message.Data
	return nil
}
