package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// cue is a request to a model that follows a script.
type cue struct {
	Model    string
	Messages []struct{ Role, Content string }
}

func (c cue) last() string { return c.Messages[len(c.Messages)-1].Content }

// followScript stands in for an OpenAI-compatible server that answers with one delta. It returns
// the config that names it as the provider "script".
func followScript(t testing.TB, script func(cue) map[string]any) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request cue
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n", jsontext.Of(script(request)))
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("models: {providers: {script: {kind: openai, base_url: %q}}}\n", server.URL)
}

// toolCalls is the delta that calls tools, each given as its name and then its arguments.
func toolCalls(namesAndArguments ...string) map[string]any {
	var calls []any
	for i := 0; i < len(namesAndArguments); i += 2 {
		calls = append(calls, map[string]any{
			"index": i / 2, "id": fmt.Sprint("call", i/2), "function": map[string]any{"name": namesAndArguments[i], "arguments": namesAndArguments[i+1]},
		})
	}
	return map[string]any{"tool_calls": calls}
}
