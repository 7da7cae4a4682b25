//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// The stand-in's models. The tokens of each count up from 0, so that a client sees any gap.
const (
	// instant answers at once with instantTokens.
	instant = "instant"
	// paced sends a token every pace for as long as the provider is holding.
	paced = "paced"
	// flood sends tokens as fast as they are taken for as long as the provider is holding.
	flood = "flood"

	instantTokens = 20
	pace          = 100 * time.Millisecond
)

// provider stands in for a server of OpenAI's chat completions.
type provider struct {
	*httptest.Server
	holding atomic.Bool
	// requests and tokens count all that it has served, and open the streams that it is serving.
	requests, tokens, open atomic.Int64
}

func startProvider() *provider {
	p := &provider{}
	p.Server = httptest.NewServer(http.HandlerFunc(p.answer))
	return p
}

func token(index int) string {
	return strconv.Itoa(index) + " "
}

func text(tokens int) string {
	var text strings.Builder
	for index := range tokens {
		text.WriteString(token(index))
	}
	return text.String()
}

func usage(tokens int) string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, promptTokens, tokens, promptTokens+tokens)
}

func (p *provider) answer(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model  string
		Stream bool
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	head := fmt.Sprintf(`"id":"chatcmpl-%d","created":%d,"model":%q`, p.requests.Add(1), time.Now().Unix(), request.Model)
	if request.Stream {
		p.stream(w, path.Base(request.Model), head)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],"usage":%s}`,
		head, text(instantTokens), usage(instantTokens))
}

func (p *provider) stream(w http.ResponseWriter, model, head string) {
	p.open.Add(1)
	defer p.open.Add(-1)
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(format string, values ...any) {
		fmt.Fprintf(w, "data: {%s,\"object\":\"chat.completion.chunk\",%s}\n\n", head, fmt.Sprintf(format, values...))
	}
	send(`"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]`)
	sent := 0
	for ; sent < instantTokens || model != instant && p.holding.Load(); sent++ {
		send(`"choices":[{"index":0,"delta":{"content":%q},"finish_reason":null}]`, token(sent))
		p.tokens.Add(1)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		if model == paced {
			time.Sleep(pace)
		}
	}
	send(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]`)
	send(`"choices":[],"usage":%s`, usage(sent))
	fmt.Fprint(w, "data: [DONE]\n\n")
}
