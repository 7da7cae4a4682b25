package channel_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/api-gateway/internal/channel"
)

func TestACallerWhoAnswersNoPingIsDropped(t *testing.T) {
	quiet := &channel.Server{KeepAlive: 50 * time.Millisecond}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		quiet.Serve(w, r, "run", func() ([]*eventv1.Event, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
	}))
	defer server.Close()

	pings := 0
	answerTheFirst := func(context.Context, []byte) bool {
		pings++
		return pings == 1
	}
	conn, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{OnPingReceived: answerTheFirst}) //nolint:bodyclose // Dial closes it.
	require.NoError(t, err)
	defer func() { _ = conn.CloseNow() }()
	_, _, err = conn.Read(t.Context())
	require.Error(t, err)
	require.Positive(t, pings)
}
