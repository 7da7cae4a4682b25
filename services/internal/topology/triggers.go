package topology

import "github.com/nats-io/nats.go/jetstream"

func triggerStreams() []jetstream.StreamConfig {
	return nil
}
