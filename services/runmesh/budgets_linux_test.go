package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// greedyModel stands in for an OpenAI-compatible server that uses all the output that it is allowed,
// and keeps its own bill. Its model "broken" fails in mid-answer.
type greedyModel struct {
	url           string
	calls, tokens atomic.Int64
}

const greedyInputTokens = 2

func newGreedyModel(t *testing.T) *greedyModel {
	m := &greedyModel{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Model               string
			MaxTokens           int64 `json:"max_tokens"`
			MaxCompletionTokens int64 `json:"max_completion_tokens"`
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		w.Header().Set("Content-Type", "text/event-stream")
		if request.Model == "broken" {
			_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"A false start"}}]}`+"\n\n")
			return
		}
		output := cmp.Or(request.MaxTokens, request.MaxCompletionTokens, 100_000)
		m.calls.Add(1)
		m.tokens.Add(greedyInputTokens + output)
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+
			"\n\ndata: [DONE]\n\n", greedyInputTokens, output)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// config prices greedy/m so that an answer of 200 tokens costs $0.1, and leaves greedy/free with no price.
func (m *greedyModel) config() string {
	return fmt.Sprintf(`
models:
  providers: {greedy: {kind: openai, base_url: %q}}
  aliases: {sturdy: [greedy/broken, greedy/m]}
  prices: {greedy/m: {input: 0, output: 500}}
`, m.url)
}

// serveGreedy starts a server that has these workflows.
func serveGreedy(u *user, config string, workflows ...string) (*greedyModel, *client.Client) {
	model := newGreedyModel(u.t)
	u.write("runmesh.yaml", model.config()+config)
	args, c := dev(u)
	u.start(args...).await("is ready")
	for _, source := range workflows {
		_, err := c.Register(u.t.Context(), source)
		require.NoError(u.t, err)
	}
	return model, c
}

func runToEnd(t *testing.T, c *client.Client, workflow string) *runv1.Run {
	run, err := c.Start(t.Context(), workflow, client.StartOptions{})
	require.NoError(t, err)
	run, err = c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	return run
}

const (
	greedyAgent = "agents: {a: {model: greedy/m, options: {max_output_tokens: 200}}}\n"
	greedyLeaf  = "name: leaf\n" + greedyAgent + "steps: [{id: ask, agent: a, prompt: Go.}]"
)

func TestWorkInParallelCannotOvershootItsRunsBudget(t *testing.T) {
	for name, step := range map[string]string{"agents": "agent: a, prompt: Go.", "child runs": "workflow: leaf"} {
		t.Run(name, func(t *testing.T) {
			model, c := serveGreedy(newUser(t), "", greedyLeaf, fmt.Sprintf(
				"name: wide\nbudget: {tokens: 1000}\n%ssteps: [{id: each, map: '${{ lists.range(20) }}', concurrency: 20, tolerate: 20, do: [{id: one, %s}]}]",
				greedyAgent, step))
			run := runToEnd(t, c, "wide")

			assert.Contains(t, run.GetOutput().GetText(), `"code":"budget_exceeded"`, "%v", run.GetError())
			assert.LessOrEqual(t, model.tokens.Load(), int64(1000))
			assert.GreaterOrEqual(t, model.calls.Load(), int64(3), "what fits must be made")
			assert.Equal(t, model.tokens.Load(), run.GetUsage().GetInputTokens()+run.GetUsage().GetOutputTokens())
		})
	}
}

func TestAnAgentsBudgetLastsAcrossItsStepsRetries(t *testing.T) {
	model, c := serveGreedy(newUser(t), "", `
name: stubborn
agents: {a: {model: greedy/m, options: {max_output_tokens: 200}, budget: {usd: 0.3}}}
steps: [{id: ask, agent: a, prompt: Go., output_schema: false, retry: {attempts: 10, delay: 0s}}]
`)
	run := runToEnd(t, c, "stubborn")
	assert.Equal(t, "budget_exceeded", run.GetError().GetCode(), run.GetError().GetMessage())
	assert.EqualValues(t, 3, model.calls.Load())
	assert.Equal(t, "0.3", fmt.Sprint(run.GetUsage().GetCostUsd()))

	attempts := 0
	for _, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{Types: []string{"step.started"}}) {
		require.NoError(t, err)
		attempts++
	}
	assert.Equal(t, 4, attempts, "the attempt that was refused is the last")
}

func TestADollarBudgetRefusesAModelWithNoPrice(t *testing.T) {
	model, c := serveGreedy(newUser(t), "", "name: free\nbudget: {usd: 5}\nagents: {a: {model: greedy/free}}\nsteps: [{id: ask, agent: a, prompt: Go.}]")
	run := runToEnd(t, c, "free")
	assert.Regexp(t, "greedy/free.*price|price.*greedy/free", run.GetError().GetMessage())
	assert.Zero(t, model.calls.Load())
}

func TestACallThatASIGKILLCutsOffIsChargedInFull(t *testing.T) {
	u := newUser(t)
	model := newHeldModel(t, func(int) map[string]any { return nil })
	processes := startProcesses(u, fmt.Sprintf("models: {providers: {held: {kind: openai, base_url: %q}}, prices: {held/m: {input: 0, output: 500}}}\n", model.url))
	c, err := client.Dial(processes.addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Register(t.Context(), "name: once\nbudget: {usd: 0.1}\nagents: {a: {model: held/m, options: {max_output_tokens: 200}}}\nsteps: [{id: ask, agent: a, prompt: Go.}]")
	require.NoError(t, err)
	run, err := c.Start(t.Context(), "once", client.StartOptions{})
	require.NoError(t, err)

	model.awaitTurn(0)
	processes.killAndRestart(mesh.ModelGateway)
	close(model.gate(0))
	run, err = c.Wait(t.Context(), run.GetId())
	require.NoError(t, err)
	assert.Equal(t, "budget_exceeded", run.GetError().GetCode(), run.GetError().GetMessage())
	assert.Equal(t, 1, model.requestsFor(0), "the lost call may have cost all that the run had")
}
