package rest

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// quietWatch has nothing to say until its caller leaves.
type quietWatch struct {
	eventv1.EventService_WatchRunClient
	caller context.Context
}

func (w quietWatch) Recv() (*eventv1.WatchRunResponse, error) {
	<-w.caller.Done()
	return nil, io.EOF
}

func TestAQuietStreamSendsComments(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = relay(r.Context(), w, quietWatch{caller: r.Context()}, time.Millisecond)
	}))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()

	lines := bufio.NewScanner(response.Body)
	for _, want := range []string{": keep-alive", "", ": keep-alive", ""} {
		require.True(t, lines.Scan())
		assert.Equal(t, want, lines.Text())
	}
}
