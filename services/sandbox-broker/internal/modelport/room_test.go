package modelport

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const largest = 32 << 20

// try returns nil if a request of a declared length would have to wait.
func try(t *testing.T, s share, length int64) *admitted {
	ctx, cancel := context.WithCancel(t.Context())
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader("{}"))
	request.ContentLength = length
	result := make(chan *admitted, 1)
	go func() {
		body, _ := s.admit(request)
		result <- body
	}()
	synctest.Wait()
	cancel()
	return <-result
}

func TestACommandHoldsOnlyItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newRoom(largest)
		greedy := room.newShare()
		first := try(t, greedy, largest)
		require.NotNil(t, first)
		assert.Nil(t, try(t, greedy, largest))
		assert.NotNil(t, try(t, room.newShare(), largest))
		first.leave()
		assert.NotNil(t, try(t, greedy, largest))
	})
}

func TestAllCommandsShareTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newRoom(largest)
		var held []*admitted
		for range room.share * shares / (largest + callWeight) {
			held = append(held, try(t, room.newShare(), largest))
		}
		require.NotContains(t, held, (*admitted)(nil))
		late := room.newShare()
		assert.Nil(t, try(t, late, largest))
		held[0].leave()
		assert.NotNil(t, try(t, late, largest), "a request that gave up holds nothing")
	})
}

func TestABodyOfUnknownLengthCountsAsTheLargestUntilItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := newRoom(largest).newShare()
		body := try(t, share, -1)
		assert.Nil(t, try(t, share, -1))
		_, err := io.ReadAll(body)
		require.NoError(t, err)
		assert.EqualValues(t, callWeight+len("{}"), body.held)
		body.leave()
		assert.True(t, share.free.TryAcquire(share.room.share))
	})
}
