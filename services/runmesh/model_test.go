package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// heldModel stands in for an OpenAI-compatible server. It begins each answer, and finishes it only
// when the test says, so that a test can act while a call is in flight.
type heldModel struct {
	url string
	// begun gets the turn of each answer that has begun.
	begun chan int

	mu       sync.Mutex
	finish   map[int]chan struct{}
	requests map[int]int
}

// newHeldModel answers each turn with the word "Working." and then with the delta that rest gives.
func newHeldModel(t *testing.T, rest func(turn int) map[string]any) *heldModel {
	m := &heldModel{begun: make(chan int, 100), finish: map[int]chan struct{}{}, requests: map[int]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Messages []struct{ Role string } }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		turn := 0
		for _, message := range request.Messages {
			if message.Role == "assistant" {
				turn++
			}
		}
		m.mu.Lock()
		m.requests[turn]++
		m.mu.Unlock()

		w.Header().Set("Content-Type", "text/event-stream")
		send := func(choice map[string]any) {
			chunk, err := json.Marshal(map[string]any{"choices": []any{choice}})
			assert.NoError(t, err)
			_, _ = fmt.Fprintf(w, "data: %s\n\n", chunk)
			w.(http.Flusher).Flush()
		}
		send(map[string]any{"delta": map[string]any{"content": "Working."}})
		m.begun <- turn
		select {
		case <-m.gate(turn):
			send(map[string]any{"delta": rest(turn), "finish_reason": "stop"})
			_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// config names the stand-in as the provider "held".
func (m *heldModel) config() string {
	return fmt.Sprintf("models: {providers: {held: {kind: openai, base_url: %q}}}\n", m.url)
}

func (m *heldModel) gate(turn int) chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.finish[turn] == nil {
		m.finish[turn] = make(chan struct{})
	}
	return m.finish[turn]
}

func (m *heldModel) awaitTurn(turn int) {
	for <-m.begun != turn {
		continue
	}
}

func (m *heldModel) requestsFor(turn int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[turn]
}

func runCode(script string) map[string]any {
	arguments, _ := json.Marshal(map[string]string{"language": "bash", "code": script})
	return map[string]any{"tool_calls": []any{
		map[string]any{"index": 0, "id": "call", "function": map[string]any{"name": "run_code", "arguments": string(arguments)}},
	}}
}
