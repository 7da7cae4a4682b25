package topology

import "github.com/nats-io/nats.go/jetstream"

func queueStreams() []jetstream.StreamConfig {
	return nil
}
