package topology

import "github.com/nats-io/nats.go/jetstream"

func retentionStreams() []jetstream.StreamConfig {
	return nil
}
