package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
)

// effectTime keeps some effects in flight at every moment, for the faults to hit.
const effectTime = 150 * time.Millisecond

// effect is one call of a run: the run's number, and the step that makes it. For an agent, that is
// "think 0", "think 1" or "pay".
type effect struct {
	N    int    `json:"n"`
	Step string `json:"step"`
}

// world is the model, the HTTP tool and the workers' tool. Each records every time that it is called.
type world struct {
	url string

	mu    sync.Mutex
	calls map[effect][]time.Time
}

func openWorld(ctx context.Context) (*world, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", bridgeHost+":0")
	if err != nil {
		return nil, err
	}
	w, routes := &world{url: "http://" + listener.Addr().String(), calls: map[effect][]time.Time{}}, http.NewServeMux()
	routes.HandleFunc("POST /tool", w.serveTool)
	routes.HandleFunc("POST /v1/chat/completions", w.serveModel)
	go func() { _ = (&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener) }()
	return w, nil
}

func (w *world) config() string {
	return fmt.Sprintf("models: {providers: {m: {kind: openai, base_url: %q}}}\negress: {allow_private: [%s/32]}\n", w.url+"/v1", bridgeHost)
}

func (w *world) record(ctx context.Context, e effect) {
	w.mu.Lock()
	w.calls[e] = append(w.calls[e], time.Now())
	w.mu.Unlock()
	rest(ctx, effectTime)
}

func (w *world) timesOf(e effect) []time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls[e]
}

func (w *world) serveTool(reply http.ResponseWriter, request *http.Request) {
	var e effect
	if json.NewDecoder(request.Body).Decode(&e) == nil {
		w.record(request.Context(), e)
		_, _ = fmt.Fprint(reply, e.N+1)
	}
}

func (w *world) work(ctx context.Context, _ client.ToolCall, e effect) (int, error) {
	w.record(context.WithoutCancel(ctx), e)
	return e.N + 1, nil
}

// serveModel has the agent call its tool with the number in its prompt, and then repeat the result.
func (w *world) serveModel(reply http.ResponseWriter, request *http.Request) {
	var asked struct {
		Messages []struct{ Content string }
	}
	e := effect{Step: "think 0"}
	if json.NewDecoder(request.Body).Decode(&asked) != nil || len(asked.Messages) == 0 || json.Unmarshal([]byte(asked.Messages[0].Content), &e.N) != nil {
		http.Error(reply, "the prompt is no number", http.StatusBadRequest)
		return
	}
	answer, finish := `{"tool_calls":[{"index":0,"id":"c","function":{"name":"pay","arguments":`+jsontext.Of(jsontext.Of(effect{e.N, "pay"}))+`}}]}`, "tool_calls"
	if len(asked.Messages) > 1 {
		e.Step, answer, finish = "think 1", `{"content":`+jsontext.Of(asked.Messages[len(asked.Messages)-1].Content)+`}`, "stop"
	}
	w.record(request.Context(), e)
	reply.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(reply, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":%q}]}\n\ndata: [DONE]\n\n", answer, finish)
}
