package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

func TestCostsAddUpFromCallsToTheDay(t *testing.T) {
	u := newUser(t)
	_, c := serveGreedy(u, "budgets: {daily: {usd: 1}}\n", greedyLeaf,
		"name: spoilt\n"+greedyAgent+"steps: [{id: ask, agent: a, prompt: Go.}, {id: stop, fail: enough}]",
		"name: top\n"+greedyAgent+`
steps:
  - {id: ask, agent: a, prompt: Go.}
  - {id: both, parallel: [{id: good, workflow: leaf}, {id: bad, workflow: spoilt, continue_on_error: true}]}
`)
	run := runToEnd(t, c, "top")
	require.Nil(t, run.GetError())

	costs := map[string]float64{}
	for event, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{Types: []string{"step.completed", "step.failed", "run.completed"}}) {
		require.NoError(t, err)
		costs[event.GetStep()] = max(event.GetStepCompleted().GetUsage().GetCostUsd(), event.GetStepFailed().GetUsage().GetCostUsd(), event.GetRunCompleted().GetUsage().GetCostUsd())
	}
	assert.Equal(t, map[string]float64{"ask": 0.1, "both.good": 0.1, "both.bad": 0.1, "both": 0.2, "": 0.3}, costs)

	assert.Contains(t, u.runmesh(0, "runs", "show", run.GetId()).stdout, "6 tokens in, 600 out · $0.3000")
	assert.Regexp(t, ` top +completed .* 606 +\$0\.3000\n`, u.runmesh(0, "runs", "list").stdout)
	assert.Equal(t, 3, strings.Count(u.runmesh(0, "models", "calls", "--since", "1h").stdout, "$0.1000"))
	assert.Regexp(t, `^STARTED .*\n.* ask +greedy/m +succeeded +2 +200 +\$0\.1000 .*\n$`, u.runmesh(0, "models", "calls", "--run", run.GetId()).stdout)
	assert.Regexp(t, `usd +\$1\.0000 +\$0\.3000 +\$0\.0000 +\$0\.7000 `, u.runmesh(0, "models", "budget").stdout)
	var budget struct{ SpentUSD json.Number }
	require.NoError(t, json.Unmarshal([]byte(u.runmesh(0, "models", "budget", "--json").stdout), &budget))
	assert.EqualValues(t, "0.3", budget.SpentUSD)
}

func TestAFallbackIsOnRecord(t *testing.T) {
	u := newUser(t)
	_, c := serveGreedy(u, "", strings.Replace(greedyLeaf, "greedy/m", "sturdy", 1))
	run := runToEnd(t, c, "leaf")

	events := map[int64]*eventv1.Event{}
	var completed *eventv1.ModelCompleted
	for event, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{}) {
		require.NoError(t, err)
		if events[event.GetSeq()] = event; event.GetModelCompleted() != nil {
			completed = event.GetModelCompleted()
		}
	}
	assert.Equal(t, "greedy", completed.GetProvider())
	assert.Equal(t, "model.started", events[completed.GetPrompt().GetSeq()].GetType())
	assert.Contains(t, fmt.Sprint(events[completed.GetCompletion().GetSeq()].GetAgentMessage()), `"ok"`)

	assert.Contains(t, u.runmesh(0, "runs", "watch", run.GetId()).stderr, "[ask] fell back from greedy/broken to greedy/m: ")
	assert.Contains(t, u.runmesh(0, "models", "calls").stdout, "fell back from greedy/broken")
	assert.Regexp(t, `\ngreedy/broken +openai +- +- .*\ngreedy/m +openai +\$0 +\$500 .* closed .*tools`, u.runmesh(0, "models", "describe", "sturdy").stdout)
	assert.Contains(t, u.runmesh(0, "models", "describe", "sturdy", "--json").stdout, `"name": "greedy/m"`)
	assert.Contains(t, u.runmesh(2, "models", "describe").stderr, "name a model")
	assert.Contains(t, u.runmesh(3, "models", "budget").stderr, "budget")
}
