package webhooks

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/webhook/v1"
)

// refusing stands in for a cluster, which is slow to start and gives some codes only in a race.
type refusing struct {
	jetstream.JetStream
	code jetstream.ErrorCode
}

func (r refusing) PublishMsg(context.Context, *nats.Msg, ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return nil, fmt.Errorf("nats: %w", &jetstream.APIError{ErrorCode: r.code})
}

func TestLosingARaceToSaveIsNoFailure(t *testing.T) {
	for code, lost := range map[jetstream.ErrorCode]bool{
		jetstream.JSErrCodeStreamWrongLastSequence:         true,
		jetstream.JSErrCodeStreamWrongLastSequenceConstant: true,
		jetstream.JSErrCodeStreamNotFound:                  false,
	} {
		err := (&store{js: refusing{code: code}}).save(t.Context(), &record{Record: &storedv1.Record{}})
		require.Error(t, err)
		assert.Equal(t, lost, errors.Is(err, errChanged), code)
	}
}
