package filestore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// batchSize is how many chunks a reader holds.
	batchSize = 8
	// mostBatches is how many are on their way at once. NATS drops a connection that has 64 MiB waiting.
	mostBatches = 4
	// batchTimeout is how long a batch may take to arrive.
	batchTimeout = 30 * time.Second
)

// chunkReader stands in for nats.go's Get, which gives a whole download one deadline.
type chunkReader struct {
	ctx   context.Context
	store *Reader
	info  *jetstream.ObjectInfo

	// left counts the chunks that come after the stream's sequence.
	left     int
	sequence uint64
	digest   hash.Hash
	batch    bytes.Buffer
	// err is kept, so that a reader who tries again is not given a part for the whole.
	err error
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	if r.err == nil && r.batch.Len() == 0 && r.left > 0 {
		if err := r.fetch(); err != nil {
			if !errors.Is(err, ErrDamaged) {
				err = StorageError{Err: err}
			}
			r.err = fmt.Errorf("reading the file %s: %w", r.info.NUID, err)
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	return r.batch.Read(buffer)
}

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
		FilterSubject: ChunkSubject(r.info.NUID),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.sequence + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: batchTimeout,
	})
	if err != nil {
		return err
	}
	defer func() { _ = r.store.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()
	if consumer.CachedInfo().NumPending != uint64(r.left) {
		return ErrDamaged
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
		return ErrDamaged
	}
	return nil
}
