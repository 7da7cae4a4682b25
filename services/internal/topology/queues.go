package topology

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/nats-io/nats.go/jetstream"
)

// QueuesStream holds the tickets of the calls that wait for a worker. The scheduler writes it.
const QueuesStream = "QUEUES"

// The subjects, outside every stream, on which schedulers reach a worker that another one serves.
const (
	// WorkerHeardSubject is where one asks when the worker that holds a call was last heard from.
	WorkerHeardSubject = "runmesh.workers.heard"
	// WorkerReleaseSubject is where one says that a call is no longer needed.
	WorkerReleaseSubject = "runmesh.workers.release"
)

const queuesPrefix = "runmesh.queues."

// QueueSubject holds the ticket of the attempt with this id, or matches a queue's when given ">".
func QueueSubject(tenant, queue, attempt string) string {
	return queuesPrefix + tenant + "." + queue + "." + attempt
}

// QueueConsumerPrefix comes before a queue's name in its consumer's. It is a digest because the
// names of a tenant and a queue can together be longer than a consumer's may be.
func QueueConsumerPrefix(tenant string) string {
	sum := sha256.Sum256([]byte(tenant))
	return hex.EncodeToString(sum[:16]) + "-"
}

// queueStreams refuses a second ticket for an attempt, so that the first keeps its place and its age.
func queueStreams() []jetstream.StreamConfig {
	return []jetstream.StreamConfig{{
		Name:                 QueuesStream,
		Subjects:             []string{queuesPrefix + ">"},
		Retention:            jetstream.WorkQueuePolicy,
		MaxMsgsPerSubject:    1,
		Discard:              jetstream.DiscardNew,
		DiscardNewPerSubject: true,
		MaxConsumers:         10_000,
	}}
}
