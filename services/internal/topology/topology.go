// Package topology names and creates every stream, bucket and subject that runmesh has in NATS.
package topology

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/config"
)

// The streams and buckets. Each has one service that writes it.
const (
	// JournalStream holds the runs. The scheduler writes it.
	JournalStream = "JOURNAL"
	// TimersStream holds reminders to look at a run again. The scheduler writes it.
	TimersStream = "TIMERS"
	// SlotsStream holds the queues of concurrency keys. The scheduler writes it.
	SlotsStream = "SLOTS"
	// BlobsBucket is the object store of large commits and workflows' sources. The scheduler writes it.
	BlobsBucket = "runmesh-blobs"
	// WorkflowsBucket is the key-value store from references to definitions. The scheduler writes it.
	WorkflowsBucket = "runmesh-workflows"
	// FilesBucket is the object store of users' files. The sandbox-broker writes it.
	FilesBucket = "runmesh-files"
	// EventsStream is the public copy of every event. The event-fanout writes it.
	EventsStream = "EVENTS"
	// CursorsBucket is the key-value store of positions in the journal. The event-fanout writes it.
	CursorsBucket = "runmesh-cursors"
)

// Streams returns all that hold a mesh's data, buckets included.
func Streams(events config.Events) []jetstream.StreamConfig {
	return slices.Concat([]jetstream.StreamConfig{
		journal(), timers(), slots(), objectStore(BlobsBucket), objectStore(FilesBucket), keyValue(WorkflowsBucket), keyValue(CursorsBucket),
		ledger(), conversations(), checkpoints(), sandboxes(), webhooks(), publicEvents(events), calls(events),
	}, queueStreams(), secretStreams(), triggerStreams())
}

// Ensure creates whatever is missing, and gives EVENTS and CALLS the configured bounds.
func Ensure(ctx context.Context, js jetstream.JetStream, settings *config.Config) error {
	for _, stream := range append(Streams(settings.Events), quorum()) {
		// Services that start together race to create a stream, and all but one find it there.
		if err := OnceFormed(ctx, js.Conn(), func(ctx context.Context) error {
			_, err := js.CreateStream(ctx, Replicated(stream, js.Conn(), settings.Cluster.Replicas))
			if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) && stream.MaxAge > 0 {
				return amend(ctx, js, stream.Name, func(config *jetstream.StreamConfig) { config.MaxAge, config.MaxMsgs = stream.MaxAge, stream.MaxMsgs })
			}
			return err
		}); err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return fmt.Errorf("creating the stream %s: %w", stream.Name, err)
		}
	}
	return Mark(ctx, js, formatKey, strconv.Itoa(Format))
}

// amend changes a stream's settings, and writes nothing if they stay as they were.
func amend(ctx context.Context, js jetstream.JetStream, name string, change func(*jetstream.StreamConfig)) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return err
	}
	was := stream.CachedInfo().Config
	config := was
	config.Metadata = maps.Clone(was.Metadata)
	if change(&config); !reflect.DeepEqual(config, was) {
		_, err = js.UpdateStream(ctx, config)
	}
	return err
}

func publicEvents(bounds config.Events) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:         EventsStream,
		Subjects:     []string{eventsPrefix + ">"},
		MaxAge:       time.Duration(bounds.MaxAge),
		MaxMsgs:      bounds.MaxCount,
		Duplicates:   time.Second,
		MaxConsumers: 10_000,

		AllowAtomicPublish: true,
	}
}

// journal has no age limit, which would take a live run's first commit without the fence noticing,
// and no rollups, of which one could erase it.
func journal() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:     JournalStream,
		Subjects: []string{journalPrefix + ">"},
		Discard:  jetstream.DiscardNew,
		Metadata: map[string]string{JournalIDKey: rand.Text(), formatKey: strconv.Itoa(Format)},

		AllowAtomicPublish: true,
	}
}

// timers is apart from the journal because schedules force rollups on.
func timers() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              TimersStream,
		Subjects:          []string{timersPrefix + ">"},
		Retention:         jetstream.WorkQueuePolicy,
		AllowMsgSchedules: true,
		AllowRollup:       true,
	}
}

func slots() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: SlotsStream, Subjects: []string{slotsPrefix + ">"}, AllowRollup: true}
}

// ObjectStream returns the name of an object store's stream.
func ObjectStream(bucket string) string { return "OBJ_" + bucket }

// KeyValueStream returns the name of a key-value store's stream.
func KeyValueStream(bucket string) string { return "KV_" + bucket }

// The buckets are declared as plain streams because nats.go would turn on direct gets, which a
// replica may answer with stale data.

func objectStore(bucket string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        ObjectStream(bucket),
		Subjects:    []string{"$O." + bucket + ".C.>", "$O." + bucket + ".M.>"},
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
	}
}

// keyValue has a limit that displaces, so a key's last message must never be purged: see Replace.
// A bucket's own Delete and Purge are safe, since they leave a marker.
func keyValue(bucket string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              KeyValueStream(bucket),
		Subjects:          []string{"$KV." + bucket + ".>"},
		MaxMsgsPerSubject: 1,
		Discard:           jetstream.DiscardNew,
		AllowRollup:       true,
		DenyDelete:        true,
	}
}
