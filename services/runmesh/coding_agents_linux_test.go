package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

// codingAgent is a real program, and what differs about it.
type codingAgent struct {
	*runtimeMesh
	runtime, snapshot string
	// known is a model that it knows by name.
	known string
	// shell is its tool for commands, and edits the calls with which it reads a file, changes it and runs a command that fails.
	shell, edits string
}

func TestCodingAgents(t *testing.T) {
	m, git := startCodingMesh(t)
	for _, a := range []codingAgent{
		{m, "claude-code", "coding-agent", "claude-sonnet-4-5", "Bash", "[{Read succeeded} {Edit succeeded} {Bash tool_error}]"},
		{m, "codex", "codex-agent", "gpt-6-sol", "exec_command", "[{exec_command succeeded} {apply_patch succeeded} {exec_command tool_error}]"},
	} {
		t.Run(a.runtime+" works", a.works)
		t.Run(a.runtime+" stops at a budget and at a cancellation", a.stops)
		t.Run(a.runtime+" resumes after a crash", a.survives)
	}
	t.Run("the example pushes once it may", func(t *testing.T) { runFixAndPush(t, m, git) })
}

// play also checks that nothing looked up a host.
func (a codingAgent) play(t *testing.T, source string, react func(*eventv1.Event)) played {
	notes, err := os.ReadFile("testdata/runtimes/notes.cjs")
	require.NoError(t, err)
	fill := strings.NewReplacer("@RUNTIME", a.runtime, "@SNAPSHOT", a.snapshot, "@KNOWN", a.known, "@SHELL", a.shell, "@NOTES", strconv.Quote(string(notes)))
	run := a.runtimeMesh.play(t, fill.Replace(source), react)
	assert.Empty(t, run.gather(func(e *eventv1.Event) string { return e.GetSandboxRefused().GetHost() }))
	return run
}

func (a codingAgent) works(t *testing.T) {
	source, err := os.ReadFile("testdata/runtimes/workflow.yaml")
	require.NoError(t, err)
	run := a.play(t, string(source), a.decide(t))
	require.Empty(t, run.GetError().GetMessage(), run.GetError().GetStep())
	steps := run.steps
	in := func(step string, of func(*eventv1.Event) string) string {
		return run.gather(func(e *eventv1.Event) string {
			if e.GetStep() != step {
				return ""
			}
			return of(e)
		})
	}

	assert.Equal(t, a.edits, fmt.Sprint(steps["edit"].Calls))
	assert.Equal(t, "[{code.txt changed}]", fmt.Sprint(steps["edit"].Changes))
	assert.Regexp(t, `(?s)code 3.*new.*/clear @code.txt`, steps["edit"].Text, "the model has the result, and the prompt as it was written")
	assert.Contains(t, steps["edit"].Commands[len(steps["edit"].Commands)-1], "cat code.txt; exit 3")
	assert.Equal(t, "Hm.", in("edit", thoughtIn))
	assert.Contains(t, in("edit", func(e *eventv1.Event) string { return e.GetDeltaText().GetText() }), "Let ")
	assert.NotEmpty(t, in("edit", func(e *eventv1.Event) string { return e.GetModelCompleted().GetModel() }))

	assert.Equal(t, "Done.", steps["known"].Text)
	assert.Contains(t, strings.Join(steps["known"].Commands, "\n"), "touch known")
	assert.NotRegexp(t, "(Glob|Grep) tool_error", fmt.Sprint(steps["known"].Calls))

	files := "code.txt\nfinal\nknown\nwanted\n"
	if a.runtime == "codex" {
		files = "code.txt\nknown\nwanted\n"
	}
	assert.Equal(t, "new\nit's shared one\nhttp shared two\n"+files, steps["files"].Stdout)
	assert.Len(t, strings.Split(in("gated", func(e *eventv1.Event) string { return e.GetApprovalRequested().GetTool() }), "|"), 4)
	assert.Contains(t, steps["gated"].Text, "Not today.")
	assert.ElementsMatch(t, []struct{ Name, Outcome string }{
		{"my-notes.note.add", "denied"}, {"my-notes.note.add", "succeeded"}, {"remote.note.add", "succeeded"},
	}, steps["mcp"].Calls)
	assert.Contains(t, steps["mcp"].Text, "Noted.")

	// A script plays the turn after those that the program's own session has.
	assert.Contains(t, steps["talk[0].say"].Text, "First pear")
	assert.Equal(t, "Second pear.", steps["talk[1].say"].Text)
	assert.Regexp(t, `(?s)^Third plum|^First plum.*Second pear`, steps["talk[2].say"].Text, "the system prompt is the current one")
	assert.Regexp(t, `(?s)^First plum.*said before.*Number 0.*Number 1.*Second pear.*Number 3`, steps["talk[3].say"].Text)

	assert.Equal(t, "Finished. done 2", fmt.Sprint(steps["rounds"].Text, " ", steps["rounds"].StopReason, " ", steps["rounds"].Iterations))
	assert.Contains(t, in("rounds", func(e *eventv1.Event) string { return e.GetSandboxCommandCompleted().GetResult().GetText() }), "max_turns")
	assert.Equal(t, "[{code.txt deleted} {moved created}]", fmt.Sprint(steps["analyze"].Changes))
	assert.Equal(t, "0\n", steps["unrouted"].Stdout)
}

// stops cancels once the agent's command holds a lock, which only its death frees.
func (a codingAgent) stops(t *testing.T) {
	run := a.play(t, `
name: stops
sandbox: {from: @SNAPSHOT, env: {CLAUDE_CODE_MAX_OUTPUT_TOKENS: 1000}}
agents:
  spender: {runtime: @RUNTIME, model: s/@RUNTIME-spends, budget: {tokens: 36000}}
  waiter: {runtime: @RUNTIME, model: s/@RUNTIME-waits}
steps:
  - {id: spend, agent: spender, prompt: Go., continue_on_error: true}
  - {id: seed, run: mkfifo begun}
  - {id: both, parallel: [{id: wait, agent: waiter, prompt: Go.}, {id: begun, run: cat begun}]}
finally: [{id: freed, run: flock held true}]
`, func(event *eventv1.Event) {
		if event.GetStep() == "both.begun" && event.GetStepCompleted() != nil {
			_, err := a.Cancel(t.Context(), event.GetRunId(), client.CancelOptions{})
			require.NoError(t, err)
		}
	})
	assert.Equal(t, "budget_exceeded", run.gather(func(e *eventv1.Event) string { return e.GetStepFailed().GetError().GetCode() }))
	assert.Positive(t, run.GetUsage().GetInputTokens())
	assert.Contains(t, run.gather(func(e *eventv1.Event) string { return e.GetToolCompleted().GetName() }), a.shell, "some calls fitted the budget")
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, run.GetStatus())
	assert.Contains(t, run.steps, "finally.freed")
}

func (a codingAgent) survives(t *testing.T) {
	crashed, decide := false, a.decide(t)
	run := a.play(t, `
name: survives
sandbox: {from: @SNAPSHOT}
agents: {coder: {runtime: @RUNTIME, model: s/@RUNTIME-crashes, require_approval: [@SHELL]}}
steps: [{id: work, agent: coder, prompt: Go.}, {id: log, run: cat log; ls}]
`, func(event *eventv1.Event) {
		if strings.Contains(event.GetApprovalRequested().GetPayload().GetText(), "unwanted") && !crashed {
			crashed = true
			a.crash()
		} else {
			decide(event)
		}
	})
	require.Empty(t, run.GetError().GetMessage())
	sessions := strings.Split(run.gather(func(e *eventv1.Event) string { return e.GetAgentConnected().GetSession() }), "|")
	require.Len(t, sessions, 2)
	assert.Equal(t, sessions[0], sessions[1])
	assert.Equal(t, "once\nlog\n", run.steps["log"].Stdout)
}
