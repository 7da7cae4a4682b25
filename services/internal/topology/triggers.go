package topology

import "github.com/nats-io/nats.go/jetstream"

// TriggersBucket is the key-value store of how far each cron trigger has come. The scheduler writes it.
const TriggersBucket = "runmesh-triggers"

func triggerStreams() []jetstream.StreamConfig {
	return []jetstream.StreamConfig{keyValue(TriggersBucket)}
}
