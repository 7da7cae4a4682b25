//go:build !unfenced

package journal

import "github.com/nats-io/nats.go/jetstream"

// fence has NATS refuse a commit unless it follows the run's latest.
func fence(previous uint64) []jetstream.PublishOpt {
	return []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(previous)}
}
