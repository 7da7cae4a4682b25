package topology

import "github.com/nats-io/nats.go/jetstream"

func secretStreams() []jetstream.StreamConfig {
	return nil
}
