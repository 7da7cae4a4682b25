package endpoint_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

// anything takes any events for a whole answer.
type anything struct{}

func (anything) Decode([]byte) error { return nil }
func (anything) Whole() bool         { return true }

func TestWhatTheAdapterSetsWins(t *testing.T) {
	server := pt.Serve(t, pt.Stream())
	at := server.Endpoint(t, "?z=%2f&alt=json")
	at.Headers = map[string]string{"authorization": "theirs", "content-type": "text/plain", "user-agent": "mine"}
	at.Body = `{"z":1.10,"limit":99,"group":{"limit":99,"k":4},"choice":{"name":"x"}}`
	require.NoError(t, at.Post(t.Context(), endpoint.Request{
		Path: "p", Query: url.Values{"alt": {"sse"}}, Header: http.Header{"Authorization": {"ours"}},
		Body: json.RawMessage(`{"limit":16,"group":{"limit":16},"choice":{"type":"any"}}`), Groups: []string{"group"},
	}, anything{}))

	sent := server.Requests()[0]
	assert.Equal(t, "/p?z=%2f&alt=sse", sent.URI)
	assert.Contains(t, sent.Body, `{"limit":16,"group":{"limit":16,"k":4},"choice":{"type":"any"},"z":1.10}`)
	for name, want := range map[string]string{"Authorization": "ours", "Content-Type": "application/json", "User-Agent": "mine"} {
		assert.Equal(t, []string{want}, sent.Header.Values(name))
	}
}

func TestTheConnectionsOfManyStreamsAreReused(t *testing.T) {
	const streams = 300
	var clients sync.Map
	var arrived sync.WaitGroup
	at := pt.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		clients.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
		pt.Stream(pt.Events("{}")...)(w, r)
	}).Endpoint(t, "")
	for range 2 {
		arrived.Add(streams)
		var calls sync.WaitGroup
		for range streams {
			calls.Go(func() { assert.NoError(t, at.Post(t.Context(), endpoint.Request{}, anything{})) })
		}
		calls.Wait()
	}
	connections := 0
	for range clients.Range {
		connections++
	}
	assert.Equal(t, streams, connections)
}
