package clienttest

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/workflow"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func register(t *testing.T, c *client.Client, definition workflow.Definition) (source string) {
	source, err := definition.Source()
	require.NoError(t, err)
	_, err = c.Register(t.Context(), source)
	require.NoError(t, err)
	return source
}

func set(id string, value any) []workflow.Step {
	return []workflow.Step{{ID: id, Do: workflow.Set{Value: value}}}
}

type amount struct {
	Cents int64             `json:"cents"`
	Notes map[string]string `json:"notes,omitempty"`
}

var addFee = client.Handle("add_fee", func(_ context.Context, _ client.ToolCall, in amount) (amount, error) {
	return amount{Cents: in.Cents + 1}, nil
})

func TestABuiltWorkflowRuns(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script.yaml")
	require.NoError(t, os.WriteFile(script, []byte(`
clerk:
  - calls: [{tool: add_fee, with: {cents: 4}}]
  - text: "${{ prompt }} ${{ results[0].cents }}"`), 0o600))
	settings := config.Default()
	settings.Models.Providers = map[string]config.Provider{"demo": {Kind: "script", File: script}}
	c := connectWith(t, settings)
	meshtest.Go(t, func(ctx context.Context) error { return c.Work(ctx, "fees", client.WorkerOptions{}, addFee) })

	const hostile = "${{ input }} $${{ '}} \"😀\" \u2028\x7f: #\n"
	expr := workflow.Expr
	register(t, c, workflow.Definition{Name: "twice", Steps: set("n", expr("input * 2")), Output: expr("steps.n")})
	register(t, c, workflow.Definition{
		Name:        "built",
		InputSchema: workflow.SchemaOf[amount](),
		Agents:      map[string]workflow.AgentDefinition{"clerk": {Model: "demo/clerk", Tools: []string{"add_fee"}}},
		Tools:       map[string]workflow.ToolDefinition{"add_fee": {Worker: "fees", Handler: addFee}},
		Steps: []workflow.Step{
			// This ends only if the next step does not follow it.
			{ID: "paid", Do: workflow.Wait{Event: "paid", Match: map[string]int{"order": 7}}},
			{ID: "bill", Do: workflow.Emit{Name: "billed", Payload: 7}, DependsOn: []string{}},
			{ID: "joined", Do: workflow.Set{Value: expr("steps.paid.order")}, DependsOn: []string{"paid", "bill"}},
			{ID: "text", Do: workflow.Set{Value: workflow.Literal(hostile)}},
			{ID: "shell", Do: workflow.Run{Script: `printf "$A"; cat`, Env: map[string]string{"A": "a"}, Stdin: "b"}},
			{ID: "fee", Do: workflow.Tool{Name: "add_fee", With: expr("input")}},
			{ID: "misfit", Do: workflow.Tool{Name: "add_fee", With: map[string]string{"cents": "many"}}, ContinueOnError: true},
			{ID: "ask", Do: workflow.Agent{Name: "clerk", Prompt: "Total:"}},
			{ID: "child", Do: workflow.Workflow{Ref: "twice", With: 21}},
			{ID: "when", Do: workflow.Set{Value: "ran"}, When: "input.cents > 0", Unless: "input.cents < 0"},
			{ID: "unless", Do: workflow.Fail{Message: "It ran."}, Unless: "input.cents > 0"},
			{ID: "race", Do: workflow.Parallel{Strategy: "race", Steps: []workflow.Step{
				{ID: "slow", Do: workflow.Sleep{For: time.Hour}},
				{ID: "quick", Do: workflow.Sequence{Steps: append([]workflow.Step{{ID: "nap", Do: workflow.Sleep{For: time.Microsecond}}}, set("won", true)...)}},
			}}},
			{ID: "branch", Do: workflow.Branch{Cases: []workflow.Case{{Unless: "true", Steps: set("a", 1)}, {When: "true", Steps: set("b", 2)}, {Steps: set("c", 3)}}}},
			{ID: "loop", Do: workflow.Loop{Until: "pass.index == 2", Steps: set("pass", expr("pass.index"))}},
			{ID: "map", Do: workflow.Map{Over: []int{1, 2}, Steps: set("tenfold", expr("item * 10"))}},
			{ID: "confirm", Do: workflow.Approval{Message: "Sure?"}},
			{ID: "note", Do: workflow.Metadata{Values: map[string]string{"by": "go"}}},
		},
		Finally: []workflow.Step{{ID: "bye", Do: workflow.Log{Text: "Bye.", Level: "warn"}}},
		Output: expr(`[steps.joined, steps.text == input.notes.text, steps.shell.stdout, steps.fee, steps.misfit.error.code, steps.ask.text,
			steps.child, steps.when, steps.unless, steps.race, steps.branch, steps.loop.results, steps.map, steps.confirm.comment]`),
	})

	_, err := c.Start(t.Context(), "built", client.StartOptions{Input: "no amount"})
	assert.ErrorContains(t, err, "cents")
	started, err := c.Start(t.Context(), "built", client.StartOptions{Input: amount{math.MaxInt64 - 1, map[string]string{"text": hostile}}})
	require.NoError(t, err)
	run := c.Run(started.GetId())

	var (
		listeners client.Listeners
		logged    string
	)
	listeners.On("custom.billed", func(ctx context.Context, _ *eventv1.Event) error {
		_, err := run.Signal(ctx, "paid", client.SignalOptions{Payload: map[string]int{"order": 7}})
		return err
	})
	client.On(&listeners, "approval.*", func(ctx context.Context, _ *eventv1.Event, asked *eventv1.ApprovalRequested) error {
		return run.Approve(ctx, asked, client.DecisionOptions{Comment: "Yes."})
	})
	client.On(&listeners, "*", func(_ context.Context, _ *eventv1.Event, line *eventv1.LogWritten) error {
		logged += line.GetLevel() + " " + line.GetText()
		return nil
	})
	require.NoError(t, run.Listen(t.Context(), &listeners, client.WatchOptions{}))

	assert.Equal(t, `[7,true,"ab",{"cents":9223372036854775807},"invalid_input","Total: 5",42,"ran",null,{"quick":true},2,[0,1,2],[10,20],"Yes."]`, outputOf(t, run))
	assert.Equal(t, "warn Bye.", logged)
	assert.Len(t, all(t, run.Agents(t.Context())), 1)
	assert.Len(t, all(t, c.Runs(t.Context(), client.ListOptions{Metadata: map[string]string{"by": "go"}})), 1)
}
