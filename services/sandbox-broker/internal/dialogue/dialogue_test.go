package dialogue

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
)

func TestWatchesLeaveRoomForTheRemarksThatEndThem(t *testing.T) {
	d, leave := new(Hub).Join(nil)
	defer leave()
	// Only a remark that has to wait notices this.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for range mostWatches {
		require.NoError(t, d.Watch(impatient, &brokerv1.ConverseResponse{}, nil))
	}
	for range mostUnanswered {
		require.NoError(t, d.Say(impatient, &brokerv1.ConverseResponse{}, nil))
	}
	require.ErrorIs(t, d.Watch(impatient, &brokerv1.ConverseResponse{}, nil), context.Canceled)

	d.answer(1, "")
	require.ErrorIs(t, d.Say(impatient, &brokerv1.ConverseResponse{}, nil), context.Canceled)
	require.NoError(t, d.Watch(impatient, &brokerv1.ConverseResponse{}, nil))
}
