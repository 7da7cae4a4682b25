//go:build unfenced

package journal

import "github.com/nats-io/nats.go/jetstream"

// fence is off in the build with which `make chaos-unfenced` shows that the chaos check can fail.
func fence(uint64) []jetstream.PublishOpt {
	return nil
}
