//go:build !unfenced

package journal

import (
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// fence has NATS refuse a commit unless the one before it is its run's last.
func fence(previous uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(previous, 10)}}
}
