//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

const providerHelper = "provider"

// The model `clock` streams so many tokens, each of which is the time at which it is sent.
const tokens, tokenPause = 500, 10 * time.Millisecond

// serveProvider stands in for an OpenAI-compatible server. Every model but `clock` calls the tool noop at once.
func serveProvider(_ context.Context, args []string) error {
	return http.ListenAndServe(args[0], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		last := `{"tool_calls":[{"index":0,"id":"c","function":{"name":"noop","arguments":"{}"}}]},"finish_reason":"tool_calls"`
		if bytes.Contains(asked, []byte(`"model":"clock"`)) {
			last = `{},"finish_reason":"stop"`
			for range tokens {
				time.Sleep(tokenPause)
				_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":\"%d \"}}]}\n\n", time.Now().UnixNano())
				_ = http.NewResponseController(w).Flush()
			}
		}
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}],\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":1}}\n\ndata: [DONE]\n\n", last)
	}))
}
