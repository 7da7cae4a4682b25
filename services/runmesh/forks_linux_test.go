package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func TestRunsGoBack(t *testing.T) {
	f := newFiling(t)
	t.Run("random forks leave the same output and files", f.randomForks)
	t.Run("a fork outlives its source", f.forkOutlivesSource)
	t.Run("a retry goes on inside a child run", f.retryInChild)
}

// randomSteps writes steps whose commands make, change and delete files, and print what they find. No two
// that run together share a sandbox.
func randomSteps(random *rand.Rand, depth int, count *int) string {
	var steps []string
	for range 1 + random.IntN(3) {
		*count++
		name := fmt.Sprint("f", random.IntN(3))
		command := []string{
			"echo COUNT >> FILE", "mkdir -p d/e && cat f? > d/e/FILE || :", "rm -f FILE", "rm -rf d", "ln -sf FILE link", "touch FILE; chmod 70MODE FILE",
		}[random.IntN(6)]
		action := "run: " + strconv.Quote(strings.NewReplacer("FILE", name, "COUNT", strconv.Itoa(*count), "MODE", strconv.Itoa(*count%8)).Replace(command)+"; ls -R; cat f? || :")
		switch kind := random.IntN(8); {
		case kind == 0:
			action = "agent: scribe, prompt: Write."
		case depth == 0 || kind < 4:
		case kind == 4:
			action = "map: [1, 2], concurrency: 1, do: " + randomSteps(random, depth-1, count)
		case kind == 5:
			action = "loop: {times: 2}, do: " + randomSteps(random, depth-1, count)
		case kind == 6:
			action = "map: [1, 2], do: [{id: own" + strconv.Itoa(*count) + ", sandbox: own, sequence: " + randomSteps(random, depth-1, count) + "}]"
		default:
			action = "sequence: " + randomSteps(random, depth-1, count)
		}
		*count++
		steps = append(steps, fmt.Sprintf("{id: s%d, %s}", *count, action))
	}
	return "[" + strings.Join(steps, ", ") + "]"
}

// outcome returns the output of a run without its times, and its files with their content.
func (f *filing) outcome(t *testing.T, run string) (output string, files []string) {
	ended, err := f.Wait(f.ctx, run)
	require.NoError(t, err)
	require.Nil(t, ended.GetError())
	for change, err := range f.Diff(f.ctx, run, 0, client.StateFilesOptions{}) {
		require.NoError(t, err)
		files = append(files, change.String())
	}
	return regexp.MustCompile(`"start_time":"[^"]*","duration_ms":\d+`).ReplaceAllString(ended.GetOutput().GetText(), ""), files
}

func (f *filing) randomForks(t *testing.T) {
	f.models.Store("scribe", func(turn int, _ string) map[string]any {
		if turn == 2 {
			return map[string]any{"content": "Done."}
		}
		call := map[string]any{"name": "run_code", "arguments": `{"language": "bash", "code": "echo turn >> f0; cat f0"}`}
		return map[string]any{"tool_calls": []any{map[string]any{"id": "c", "function": call}}}
	})
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 3))
		source := "name: random\nagents: {scribe: {model: p/scribe, tools: [run_code]}}\nsteps: [{id: first, run: echo 0 > kept}, {id: rest, sequence: " + randomSteps(random, 2, new(0)) + "}]"
		mustRegister(t, f.Client, "%s", source)
		run, err := f.Start(f.ctx, "random", client.StartOptions{})
		require.NoError(t, err)
		output, files := f.outcome(t, run.GetId())
		require.NotEmpty(t, files)
		for range 3 {
			var points []*eventv1.Event
			for e, err := range f.Events(f.ctx, run.GetId(), client.EventsOptions{}) {
				if require.NoError(t, err); e.GetStepStarted() != nil || e.GetAgentTurnStarted() != nil {
					points = append(points, e)
				}
			}
			point, options := points[random.IntN(len(points))], client.ForkOptions{}
			if turn := point.GetAgentTurnStarted(); turn != nil {
				options.Turn = new(turn.GetIndex())
			}
			run, err = f.Fork(f.ctx, run.GetId(), point.GetStep(), options)
			require.NoError(t, err)
			forkedOutput, forkedFiles := f.outcome(t, run.GetId())
			require.Equal(t, output, forkedOutput, "at %s of\n%s", point.GetStep(), source)
			require.Equal(t, files, forkedFiles, "at %s of\n%s", point.GetStep(), source)
		}
	}
}

func (f *filing) forkOutlivesSource(t *testing.T) {
	mustRegister(t, f.Client, "name: heir\nsteps: [{id: a, run: echo kept > note}, {id: gate, wait: {event: go}}, {id: b, run: cat note}]\noutput: ${{ steps.b.stdout }}")
	source, err := f.Start(f.ctx, "heir", client.StartOptions{})
	require.NoError(t, err)
	_, err = f.Signal(f.ctx, source.GetId(), "go", client.SignalOptions{})
	require.NoError(t, err)
	f.outcome(t, source.GetId())
	fork, err := f.Fork(f.ctx, source.GetId(), "a", client.ForkOptions{Output: 1})
	require.NoError(t, err)
	require.NoError(t, f.Delete(f.ctx, source.GetId()))
	f.killAndRestart(mesh.SandboxBroker)
	_, err = f.Signal(f.ctx, fork.GetId(), "go", client.SignalOptions{})
	require.NoError(t, err)
	output, _ := f.outcome(t, fork.GetId())
	assert.Equal(t, `"kept\n"`, output)
	_, err = f.Fork(f.ctx, source.GetId(), "b", client.ForkOptions{})
	assert.ErrorContains(t, err, "has been deleted")
}

func (f *filing) retryInChild(t *testing.T) {
	const child = "name: below\nsteps: [{id: a, run: head -c 8 /dev/urandom | od -An -tx1 | tee once}, {id: b, run: %s}]\noutput: ${{ [steps.a.stdout, steps.b.stdout] }}"
	mustRegister(t, f.Client, child, "exit 1")
	mustRegister(t, f.Client, "name: above\nsteps: [{id: child, workflow: below}]\noutput: ${{ steps.child }}")
	failed, err := f.StartAndWait(f.ctx, "above", client.StartOptions{}, nil)
	require.Error(t, err)
	var first string
	for e, err := range f.Events(f.ctx, failed.GetId(), client.EventsOptions{}) {
		require.NoError(t, err)
		first = cmp.Or(first, e.GetToolStarted().GetChildRunId())
	}
	state, err := f.State(f.ctx, first, 0)
	require.NoError(t, err)
	var printed struct{ Stdout string }
	require.NoError(t, json.Unmarshal([]byte(state.GetSteps()[0].GetOutput().GetText()), &printed))

	mustRegister(t, f.Client, child, "cat once")
	again, err := f.Retry(f.ctx, failed.GetId(), client.RetryOptions{Workflow: "above"})
	require.NoError(t, err)
	output, _ := f.outcome(t, again.GetId())
	assert.Equal(t, fmt.Sprintf("[%q,%[1]q]", printed.Stdout), output)
}
