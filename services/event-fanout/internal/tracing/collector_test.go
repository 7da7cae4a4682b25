package tracing

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/runmesh/runmesh/services/event-fanout/internal/spans"
	"github.com/runmesh/runmesh/services/internal/config"
)

func TestJSONHasHexIDsAndAWarningIsNoRefusal(t *testing.T) {
	for reply, refused := range map[string]bool{
		`{"partialSuccess": {}}`:                         false,
		`{"partialSuccess": {"errorMessage": "slowly"}}`: false,
		`{"partialSuccess": {"rejectedSpans": "10"}}`:    true,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, "/v1/traces application/json", r.URL.Path+" "+r.Header.Get("Content-Type"))
			assert.Regexp(t, `(?i)"spanId": ?"6162636465666768"`, string(body))
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, reply)
		}))
		t.Cleanup(server.Close)
		c, err := dial(t.Context(), &config.Traces{Endpoint: server.URL, Protocol: "http/json"})
		require.NoError(t, err)
		err = c.send(t.Context(), []*spans.Span{{Span: &tracepb.Span{TraceId: []byte("abcdefghabcdefgh"), SpanId: []byte("abcdefgh")}}})
		require.Equal(t, refused, err != nil && !isWarning(err), reply)
		if refused {
			assert.True(t, isRefusal(err))
		}
	}
}
