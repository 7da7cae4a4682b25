//go:build unfenced

package journal

import "github.com/nats-io/nats.go"

// fence is off in the build with which `make chaos-unfenced` shows that the chaos check can fail.
func fence(uint64) nats.Header {
	return nats.Header{}
}
