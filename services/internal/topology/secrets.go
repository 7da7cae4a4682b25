package topology

import "github.com/nats-io/nats.go/jetstream"

// SecretsBucket is the key-value store of users' encrypted secrets. The sandbox-broker writes it.
const SecretsBucket = "runmesh-secrets"

// KeysBucket is the key-value store of API keys. The scheduler writes it.
const KeysBucket = "runmesh-keys"

func secretStreams() []jetstream.StreamConfig {
	return []jetstream.StreamConfig{keyValue(SecretsBucket), keyValue(KeysBucket)}
}
