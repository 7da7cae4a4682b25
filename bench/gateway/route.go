//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// promptTokens is about how long the prompt is.
const promptTokens = 250

var prompt = strings.Repeat("word ", promptTokens)

// route is one way to the provider.
type route struct {
	name, url, key string
}

// request builds the call that every route gets. Gateways know the provider as "standin".
func (r route) request(ctx context.Context, model string, stream bool) *http.Request {
	options := ""
	if stream {
		options = `,"stream":true,"stream_options":{"include_usage":true}`
	}
	body := fmt.Sprintf(`{"model":"standin/%s","messages":[{"role":"system","content":"Count."},{"role":"user","content":%q}]%s}`, model, prompt, options)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/v1/chat/completions", strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+r.key)
	return request
}

// call sends a request, calls begun at the answer's first token, and checks that it is whole.
func (r route) call(request *http.Request, begun func()) error {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %s", r.name, response.Status, body)
	}
	a := answer{begun: begun}
	read := a.readWhole
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		read = a.readStream
	}
	if err := errors.Join(read(response.Body), a.check()); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	return nil
}

// answer is what a client has received.
type answer struct {
	begun  func()
	text   strings.Builder
	finish string
	tokens int
}

func (a *answer) readWhole(body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return a.add(data)
}

func (a *answer) readStream(body io.Reader) error {
	lines, done := bufio.NewScanner(body), false
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if data == "[DONE]" {
			done = true
		} else if ok {
			if err := a.add([]byte(data)); err != nil {
				return err
			}
		}
	}
	if lines.Err() == nil && !done {
		return errors.New("the stream ended without [DONE]")
	}
	return lines.Err()
}

// add takes a chunk, or a whole completion.
func (a *answer) add(data []byte) error {
	var chunk struct {
		Error   json.RawMessage
		Choices []struct {
			Delta, Message struct{ Content string }
			FinishReason   string `json:"finish_reason"`
		}
		Usage struct {
			CompletionTokens int `json:"completion_tokens"`
		}
	}
	if err := json.Unmarshal(data, &chunk); err != nil || chunk.Error != nil {
		return fmt.Errorf("the answer holds %s", data)
	}
	a.tokens += chunk.Usage.CompletionTokens
	for _, choice := range chunk.Choices {
		piece := choice.Delta.Content + choice.Message.Content
		if piece != "" && a.text.Len() == 0 {
			a.begun()
		}
		a.text.WriteString(piece)
		a.finish += choice.FinishReason
	}
	return nil
}

func (a *answer) check() error {
	if a.finish != "stop" || a.tokens < instantTokens || a.text.String() != text(a.tokens) {
		return fmt.Errorf("the answer is not whole: %d bytes for %d tokens, with the finish reason %q", a.text.Len(), a.tokens, a.finish)
	}
	return nil
}
