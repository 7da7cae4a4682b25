package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// Objects are in the object store's own format, but move a few chunks at a time. nats.go's Put sends
// thousands of chunks ahead of their acknowledgements and leaves them behind when it is cancelled,
// and its Get gives a whole download one deadline.

const (
	// chunkSize stays under NATS's default payload limit, and makes few syncs.
	chunkSize = 512 << 10
	// batchSize is how many chunks a reader holds.
	batchSize = 8
	// mostBatches is how many are on their way at once. NATS drops a connection that has 64 MiB waiting.
	mostBatches = 4
	// batchTimeout is how long a batch may take to arrive.
	batchTimeout = 30 * time.Second
)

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
		return StorageError{fmt.Errorf("storing a file: %w", err)}
	}
	return nil
}

// purge takes the info last, so that a deletion which is cut short can be made again.
func (s *Store) purge(ctx context.Context, tenant, id string) error {
	for _, subject := range []string{chunkSubject(id), infoSubject(key(tenant, id))} {
		if err := s.stream.Purge(context.WithoutCancel(ctx), jetstream.WithPurgeSubject(subject)); err != nil {
			return StorageError{fmt.Errorf("deleting a file: %w", err)}
		}
	}
	return nil
}

type chunkReader struct {
	ctx   context.Context
	store *Store
	info  *jetstream.ObjectInfo

	// left counts the chunks that come after the stream's sequence.
	left     int
	sequence uint64
	digest   hash.Hash
	batch    bytes.Buffer
}

func (s *Store) read(ctx context.Context, info *jetstream.ObjectInfo) io.Reader {
	return &stickyReader{from: &chunkReader{ctx: ctx, store: s, info: info, left: int(info.Chunks), digest: sha256.New()}}
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	if r.batch.Len() == 0 && r.left > 0 {
		if err := r.fetch(); err != nil {
			if !errors.Is(err, errDamaged) {
				err = StorageError{err}
			}
			return 0, fmt.Errorf("reading the file %s: %w", r.info.NUID, err)
		}
	}
	return r.batch.Read(buffer)
}

var errDamaged = errors.New("it is damaged in the store")

// fetch gets the next batch through a consumer of its own, so that a slow reader holds nothing in
// NATS. It fails on the last batch of a damaged file, so that no reader gets the full length of one.
func (r *chunkReader) fetch() error {
	if err := r.store.batches.Acquire(r.ctx, 1); err != nil {
		return err
	}
	defer r.store.batches.Release(1)
	ctx, cancel := context.WithTimeout(r.ctx, batchTimeout)
	defer cancel()
	consumer, err := r.store.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: chunkSubject(r.info.NUID),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.sequence + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: batchTimeout,
	})
	if err != nil {
		return err
	}
	defer func() { _ = r.store.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()
	if consumer.CachedInfo().NumPending != uint64(r.left) {
		return errDamaged
	}

	wanted := min(r.left, batchSize)
	batch, err := consumer.Fetch(wanted, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for message := range batch.Messages() {
		place, err := message.Metadata()
		if err != nil {
			return err
		}
		r.batch.Write(message.Data())
		r.digest.Write(message.Data())
		r.sequence, r.left, wanted = place.Sequence.Stream, r.left-1, wanted-1
	}
	switch {
	case wanted > 0:
		return cmp.Or(batch.Error(), ctx.Err(), context.DeadlineExceeded)
	case r.left == 0 && jetstream.GetObjectDigestValue(r.digest) != r.info.Digest:
		return errDamaged
	}
	return nil
}
