package journal

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// committer lets commits that come together share their syncs. Nothing waits for company: while few are
// being stored each goes alone, and those that come beyond that make the next batch.
type committer struct {
	js jetstream.JetStream
	// batches is unset where the stream takes none, or has replicas and so shares syncs by itself.
	batches bool

	mu sync.Mutex
	// alone counts those that are being stored singly. While batching is set, a goroutine takes the queue.
	alone    int
	batching bool
	queue    []*entry
}

// entry is a commit that waits for a batch.
type entry struct {
	subject  string
	data     []byte
	previous uint64
	// stored gets its sequence, or 0 if it is to go alone.
	stored chan uint64
}

func (e *entry) message() *nats.Msg {
	return &nats.Msg{Subject: e.subject, Data: e.data, Header: fence(e.previous)}
}

// publish returns the sequence of a commit that is to follow another.
func (c *committer) publish(ctx context.Context, subject string, data []byte, previous uint64) (uint64, error) {
	e := &entry{subject: subject, data: data, previous: previous}
	if c.enqueue(e) {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case sequence := <-e.stored:
			if sequence != 0 {
				return sequence, nil
			}
		}
	} else {
		defer c.leave()
	}
	ack, err := c.js.PublishMsg(ctx, e.message())
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// enqueue reports whether the commit is to wait for a batch.
func (c *committer) enqueue(e *entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.batches || !c.batching && len(c.queue) == 0 && c.alone < topology.WorthABatch {
		c.alone++
		return false
	}
	e.stored, c.queue = make(chan uint64, 1), append(c.queue, e)
	c.startBatching()
	return true
}

func (c *committer) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alone--
	c.startBatching()
}

// startBatching needs the lock. It lets the queue grow until the stream is free.
func (c *committer) startBatching() {
	if c.alone == 0 && !c.batching && len(c.queue) > 0 {
		c.batching = true
		go c.drain()
	}
}

func (c *committer) drain() {
	for batch := c.take(); len(batch) > 0; batch = c.take() {
		messages := make([]*nats.Msg, len(batch))
		for i, e := range batch {
			messages[i] = e.message()
		}
		var first uint64
		if len(batch) >= topology.WorthABatch {
			// One stale fence fails them all, and does not say whose it was. Each then finds out alone.
			first, _ = topology.PublishBatch(context.Background(), c.js.Conn(), messages)
		}
		for _, e := range batch {
			if e.stored <- first; first != 0 {
				first++
			}
		}
	}
}

// take returns the next batch, which has at most one commit of a run. After an empty one, nothing takes the queue.
func (c *committer) take() (batch []*entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size, subjects := 0, make(map[string]bool, len(c.queue))
	c.queue = slices.DeleteFunc(c.queue, func(e *entry) bool {
		if subjects[e.subject] || len(batch) == topology.BatchMessages || size >= topology.BatchBytes {
			return false
		}
		batch, size, subjects[e.subject] = append(batch, e), size+len(e.data), true
		return true
	})
	c.batching = len(batch) > 0
	return batch
}
