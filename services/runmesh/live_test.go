package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// liveConfig has llama.cpp once for each format that it serves, under the name of the kind.
const liveConfig = `
egress: {allow_private: [127.0.0.1/32]}
models:
  providers:
    openai: {kind: openai, server: llamacpp, base_url: %[1]s/v1}
    openai-responses: {kind: openai-responses, server: llamacpp, base_url: %[1]s/v1}
    anthropic: {kind: anthropic, base_url: %[1]s}
  prices: {"*": {input: 1, output: 2}}
`

// live is a `runmesh dev` before a real model.
type live struct {
	client     *client.Client
	api, llama string
	model      string
}

// TestLive runs under `make test-live`.
func TestLive(t *testing.T) {
	program, weights := os.Getenv("LLAMA_SERVER"), os.Getenv("LIVE_GGUF")
	if program == "" || weights == "" {
		t.Skip("needs a real model: run make test-live")
	}
	u := newUser(t)
	llama := *u
	llama.self = program
	// With one slot, each call finds the previous call's prompt in the cache.
	server := llama.start("--model", weights, "--host", "127.0.0.1", "--port", "0", "--parallel", "1", "--ctx-size", "4096", "--threads", "1", "--jinja", "--offline")
	l := live{llama: server.await(`listening on (http://\S+)`)}
	go discard(server.output)

	u.write("runmesh.yaml", fmt.Sprintf(liveConfig, l.llama))
	u.env = append(u.env, "RUNMESH_TOKEN="+meshtest.Token)
	mesh := u.start("dev", "--http", freePort, "--grpc", freePort, "--nats", freePort)
	l.api = mesh.await(`REST\s+(\S+)`)
	var err error
	l.client, err = client.Dial(mesh.await(`gRPC\s+(\S+)`), meshtest.Token)
	require.NoError(t, err)
	defer l.client.Close()
	go discard(mesh.output)

	for _, kind := range []string{"openai", "openai-responses", "anthropic"} {
		l.model = kind + "/live"
		t.Run(kind, func(t *testing.T) {
			t.Run("text", l.streamsTextAndCountsIt)
			t.Run("limit", l.saysWhenItWasCutShort)
			t.Run("tool", l.callsAToolAndReadsItsResult)
			t.Run("budget", l.keepsToABudget)
			if kind == "openai" { // Of llama.cpp's formats, only this one takes a schema.
				t.Run("schema", l.fitsASchema)
			}
		})
	}
}

// discard keeps a server from blocking on its log.
func discard(log *bufio.Reader) {
	_, _ = io.Copy(io.Discard, log)
}

// run returns a workflow's run once it has ended, with its events. The workflow's first step waits
// until it is watched, since deltas are not kept.
func (l live) run(t *testing.T, head string, steps ...string) (*runv1.Run, []*eventv1.Event) {
	_, err := l.client.Register(t.Context(), fmt.Sprintf("name: live\n%s\nsteps: [{id: watched, wait: {event: go}}, %s]", head, strings.Join(steps, ", ")))
	require.NoError(t, err)
	run, err := l.client.Start(t.Context(), "live", client.StartOptions{Model: l.model})
	require.NoError(t, err)
	var events []*eventv1.Event
	for event, err := range l.client.Watch(t.Context(), run.GetId(), client.WatchOptions{}) {
		require.NoError(t, err)
		if events = append(events, event); len(events) == 1 {
			_, err := l.client.Signal(t.Context(), run.GetId(), "go", client.SignalOptions{})
			require.NoError(t, err)
		}
	}
	run, err = l.client.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	return run, events
}

type liveAnswer struct {
	Text       string
	StopReason string `json:"stop_reason"`
	Turns      int
}

// ask has the agent "a" answer a question.
func (l live) ask(t *testing.T, head, question string) (liveAnswer, *runv1.Run, []*eventv1.Event) {
	run, events := l.run(t, head, fmt.Sprintf("{id: ask, agent: a, prompt: %q}", question))
	require.Nil(t, run.GetError())
	var output struct{ Ask liveAnswer }
	require.NoError(t, json.Unmarshal([]byte(run.GetOutput().GetText()), &output))
	t.Logf("%q, with %v", output.Ask.Text, run.GetUsage())
	return output.Ask, run, events
}

func liveAgent(outputTokens int, tools string) string {
	return fmt.Sprintf("agents: {a: {model: openai/live, tools: [%s], options: {temperature: 0, max_output_tokens: %d}}}", tools, outputTokens)
}

type liveCompletion struct {
	Choices []struct{ Message struct{ Content string } }
	Usage   struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	}
}

// complete asks for a chat completion at an address, which is runmesh's or llama.cpp's own.
func (l live) complete(t *testing.T, address, question, options string) liveCompletion {
	body := fmt.Sprintf(`{"model": %q, "temperature": 0, "messages": [{"role": "user", "content": %q}], %s}`, l.model, question, options)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address+"/v1/chat/completions", strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+meshtest.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	var completion liveCompletion
	require.NoError(t, json.Unmarshal(reply, &completion))
	require.Len(t, completion.Choices, 1, "%s", reply)
	return completion
}

func (l live) streamsTextAndCountsIt(t *testing.T) {
	const question = "What is the capital of France?"
	answer, run, events := l.ask(t, liveAgent(12, ""), question)
	assert.Contains(t, answer.Text, "Paris")

	var deltas []string
	for _, event := range events {
		if delta := event.GetDeltaText(); delta != nil {
			deltas = append(deltas, delta.GetText())
		}
	}
	assert.Greater(t, len(deltas), 1)
	assert.True(t, strings.HasPrefix(answer.Text, strings.Join(deltas, "")), "%q", deltas)

	direct, usage := l.complete(t, l.llama, question, `"max_tokens": 12`), run.GetUsage()
	assert.Equal(t, direct.Choices[0].Message.Content, answer.Text)
	assert.Equal(t, direct.Usage.Input, usage.GetInputTokens())
	assert.Equal(t, direct.Usage.Output, usage.GetOutputTokens())
	assert.InDelta(t, float64(direct.Usage.Input+2*direct.Usage.Output)/1e6, usage.GetCostUsd(), 1e-9)
}

func (l live) saysWhenItWasCutShort(t *testing.T) {
	answer, run, _ := l.ask(t, liveAgent(3, ""), "Tell a long story.")
	assert.EqualValues(t, 3, run.GetUsage().GetOutputTokens())
	assert.Equal(t, "max_tokens", answer.StopReason)
}

const liveTool = `
tools:
  weather:
    description: Tells the weather in a city.
    input_schema: {type: object, properties: {city: {type: string}}, required: [city]}
    http: {url: %q}
`

func (l live) callsAToolAndReadsItsResult(t *testing.T) {
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arguments, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"city": "Paris"}`, string(arguments))
		_, _ = io.WriteString(w, "17 degrees")
	}))
	defer tool.Close()
	answer, _, events := l.ask(t, liveAgent(200, "weather")+fmt.Sprintf(liveTool, tool.URL), "What is the weather in Paris?")
	assert.Contains(t, answer.Text, "17")
	require.Equal(t, 2, answer.Turns)

	var turns []*eventv1.ModelCompleted
	for _, event := range events {
		if turn := event.GetModelCompleted(); turn != nil {
			turns = append(turns, turn)
		}
	}
	require.Len(t, turns, 2)
	first, second := turns[0].GetUsage(), turns[1].GetUsage()
	assert.GreaterOrEqual(t, second.GetCacheReadTokens(), first.GetInputTokens(), "the first turn's whole prompt must come from the cache")
	assert.Less(t, second.GetCacheReadTokens(), second.GetInputTokens())
}

func (l live) keepsToABudget(t *testing.T) {
	const budget = 200
	run, _ := l.run(t, fmt.Sprintf("budget: {tokens: %d}\n%s", budget, liveAgent(4, "")),
		`{id: stories, map: "${{ lists.range(50) }}", concurrency: 4, do: [{id: tell, agent: a, prompt: "Tell story ${{ item }}."}]}`)
	t.Logf("%v, with %v", run.GetError(), run.GetUsage())
	assert.Equal(t, "budget_exceeded", run.GetError().GetCode())
	spent := run.GetUsage().GetInputTokens() + run.GetUsage().GetOutputTokens()
	assert.Positive(t, spent)
	assert.LessOrEqual(t, spent, int64(budget))
}

func (l live) fitsASchema(t *testing.T) {
	// Nothing in the question hints at these names, so only the schema can have led to them.
	completion := l.complete(t, l.api, "Is Paris in France?", `"max_tokens": 60, "response_format": {"type": "json_schema", "json_schema": {"name": "verdict", "schema": {
		"type": "object", "properties": {"zeal": {"enum": ["low", "high"]}, "agreed": {"type": "boolean"}}, "required": ["zeal", "agreed"], "additionalProperties": false}}}`)
	assert.Regexp(t, `^\s*\{\s*"zeal":\s*"(low|high)",\s*"agreed":\s*(true|false)\s*\}\s*$`, completion.Choices[0].Message.Content)
}
