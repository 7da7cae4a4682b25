package rest

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQuietStreamSendsComments(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		silence := func() (frame, error) {
			<-r.Context().Done()
			return frame{}, io.EOF
		}
		_ = relay(r.Context(), w, silence, time.Millisecond)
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
