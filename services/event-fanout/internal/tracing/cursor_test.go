package tracing

import (
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
)

// contested answers as a cluster does while another's write is still under way.
type contested struct{ jetstream.KeyValue }

func (contested) Update(context.Context, string, []byte, uint64) (uint64, error) {
	return 0, fmt.Errorf("%w: %w", &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequenceConstant}, jetstream.ErrKeyRevisionMismatch)
}

func TestACursorThatLosesARaceInAClusterIsTaken(t *testing.T) {
	assert.ErrorIs(t, (&cursor{bucket: contested{}, revision: 1}).move(t.Context(), 2), errTaken)
}
