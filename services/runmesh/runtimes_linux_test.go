package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

// runtimeMesh is a `runmesh dev` on which agents have runtimes.
type runtimeMesh struct {
	*client.Client
	u      *user
	args   []string
	server *background
}

func startRuntimeMesh(u *user) *runtimeMesh {
	m := &runtimeMesh{u: u}
	m.args, m.Client = dev(u)
	m.serve()
	return m
}

func (m *runtimeMesh) serve() {
	m.server = m.u.start(m.args...)
	m.server.await("is ready")
}

func (m *runtimeMesh) crash() {
	require.NoError(m.u.t, m.server.command.Process.Kill())
	m.server.end(-1)
	m.serve()
}

// agentOutput is that of an agent step with a runtime.
type agentOutput struct {
	Text       string
	JSON       json.RawMessage
	StopReason string `json:"stop_reason"`
	Iterations int
	Commands   []string
	Changes    []struct{ Path, Change string }  `json:"files_changed"`
	Calls      []struct{ Name, Outcome string } `json:"tool_calls"`
	// Stdout is that of a `run` step.
	Stdout string
}

// played is a run that has ended.
type played struct {
	*runv1.Run
	steps  map[string]agentOutput
	events []*eventv1.Event
}

// play runs a workflow to its end, and lets a test react to each event. React may be nil.
func (m *runtimeMesh) play(t *testing.T, source string, react func(*eventv1.Event)) (p played) {
	t.Helper()
	registered, err := m.Register(t.Context(), source)
	require.NoError(t, err)
	started, err := m.Start(t.Context(), registered.GetName(), client.StartOptions{})
	require.NoError(t, err)
	p.steps = map[string]agentOutput{}
	for event, err := range m.Watch(t.Context(), started.GetId(), client.WatchOptions{}) {
		require.NoError(t, err)
		if output := event.GetStepCompleted().GetOutput().GetText(); strings.HasPrefix(output, "{") {
			var step agentOutput
			require.NoError(t, json.Unmarshal([]byte(output), &step))
			p.steps[event.GetStep()] = step
		}
		if p.events = append(p.events, event); react != nil {
			react(event)
		}
	}
	p.Run, err = m.Wait(t.Context(), started.GetId())
	require.NoError(t, err)
	return p
}

// gather joins what some events have to say.
func (p played) gather(of func(*eventv1.Event) string) string {
	var texts []string
	for _, event := range p.events {
		if text := of(event); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "|")
}

func thoughtIn(event *eventv1.Event) (text string) {
	for _, part := range event.GetAgentMessage().GetMessage().GetParts() {
		text += part.GetThinking().GetText()
	}
	return text
}

// decide rejects a call whose arguments say so, changes one that is a draft, and approves any other.
func (m *runtimeMesh) decide(t *testing.T) func(*eventv1.Event) {
	return func(event *eventv1.Event) {
		switch asked, arguments := event.GetApprovalRequested(), event.GetApprovalRequested().GetPayload().GetText(); {
		case asked == nil:
		case strings.Contains(arguments, "unwanted"):
			require.NoError(t, m.Reject(t.Context(), event.GetRunId(), asked.GetId(), client.DecisionOptions{Comment: "Not today."}))
		default:
			edited := json.RawMessage(strings.ReplaceAll(arguments, "draft", "final"))
			require.NoError(t, m.Approve(t.Context(), event.GetRunId(), asked.GetId(), client.DecisionOptions{Data: edited}))
		}
	}
}

// scriptRuntime has the functions of a runtime in bash. `call` asks for leave to run a command, and runs the one that it gets.
// Its calls all have one id, as those of some providers do.
const scriptRuntime = sandboxClient + `
read -r task
say() { echo "{\"type\":\"text\",\"text\":\"$1\"}"; }
init() { echo '{"type":"init","session":"mine","capabilities":["permissions","edits"]}'; }
call() {
	echo "{\"type\":\"permission\",\"id\":\"same\",\"name\":\"shell\",\"input\":{\"command\":\"$1\"}}"
	read -r verdict
	[[ $verdict =~ \"command\":\"([^\"]*) ]] && set -- "${BASH_REMATCH[1]}"
	[[ $verdict = *'"allow":true'* ]] && eval "$1"
	echo "{\"type\":\"tool_result\",\"id\":\"same\",\"output\":$verdict}"
}
end() { printf '{"type":"done"}'; }
`

// withScript returns a workflow whose agent `coder` has more keys, and a runtime that plays a script.
func withScript(name, keys, script, steps string) string {
	return fmt.Sprintf(`{name: %s, sandbox: {env: {SCRIPT: %q}}, agents: {coder: {model: demo/echo, runtime: 'bash -c "$SCRIPT"', %s}}, steps: [%s]}`,
		name, scriptRuntime+script, keys, steps)
}

const askCoder = "{id: work, agent: coder, prompt: Mend it.}"

func newScriptRuntimeMesh(t *testing.T) *runtimeMesh {
	u := newUser(t)
	u.write("script.yaml", "echo: [{text: Heard.}]\nlead: [{calls: [{tool: delegate, with: {agent: coder, task: Go.}}]}, {text: '${{ results[0] }}'}]\n")
	u.configure(sandboxModelsConfig)
	return startRuntimeMesh(u)
}

func TestAScriptIsAnAgentsRuntime(t *testing.T) {
	m := newScriptRuntimeMesh(t)

	t.Run("its work becomes events, approvals and a result", func(t *testing.T) {
		run := m.play(t, withScript("works", "cwd: repo, require_approval: [shell]", `init
			echo '{"type":"thinking","text":"Hm."}{"type":"text","text":"Let ","partial":true}{"type":"newer"}' | sed 's/}/}\n/g'
			say 'Let me see.'
			chat demo/echo > /dev/null; echo '{"type":"usage"}'
			call 'echo new > kept; rm gone; touch .git/index'; call 'touch unwanted'; call 'touch draft'
			echo report > "$RUNMESH_OUTPUT/report.txt"
			say Mended.; end`, "{id: seed, run: mkdir -p repo/.git && touch repo/kept repo/gone}, "+askCoder), m.decide(t))
		require.Empty(t, run.GetError().GetMessage())
		work := run.steps["work"]
		assert.Equal(t, "Mended.", work.Text)
		assert.Equal(t, "[{final created} {gone deleted} {kept changed}]", fmt.Sprint(work.Changes))
		assert.Equal(t, []string{"echo new > kept; rm gone; touch .git/index", "touch final"}, work.Commands)
		assert.Equal(t, "[{shell succeeded} {shell denied} {shell succeeded}]", fmt.Sprint(work.Calls))
		assert.Equal(t, "Hm.", run.gather(thoughtIn))
		assert.Positive(t, run.GetUsage().GetOutputTokens())
		assert.Contains(t, run.GetOutput().GetText(), `"name":"report.txt"`)
		assert.Regexp(t, `(?s)\(thinking\)\n +Hm\..*Let me see\..*tool +shell · succeeded.*Not today.*Mended\.`, m.u.runmesh(0, "runs", "transcript", run.GetId()).stdout)
	})

	t.Run("an approval is for one call, even if that gets no result", func(t *testing.T) {
		run := m.play(t, withScript("forgets", "require_approval: [shell]", `init; call true | grep --line-buffered -v tool_result; call 'touch unwanted'; end`, askCoder), m.decide(t))
		assert.Equal(t, "[{shell cancelled} {shell denied}]", fmt.Sprint(run.steps["work"].Calls))
		assert.Empty(t, run.steps["work"].Changes)
	})

	t.Run("harmless slips lose nothing", func(t *testing.T) {
		run := m.play(t, withScript("slips", "", `printf '\xef\xbb\xbf'; init; call 'touch made'; init
			echo '{"type":"log","id":1,"message":{}}'
			printf '{"type":"text","text":"%s","partial":true}\r\n' Pie ces.; end`, askCoder), nil)
		require.Empty(t, run.GetError().GetMessage())
		assert.Equal(t, "Pieces. [{made created}]", fmt.Sprint(run.steps["work"].Text, " ", run.steps["work"].Changes))
	})

	t.Run("it works in rounds, in one session", func(t *testing.T) {
		run := m.play(t, withScript("rounds", "iterate: {max: 3}, output: json", `init
			if [[ $task = *'"session":"mine"'*'Half.'* ]]; then touch second; say '{\"n\":2}\nSTATUS: done'; else touch first; say 'Half.\nSTATUS: continue'; fi
			end`, askCoder), nil)
		work := run.steps["work"]
		assert.Equal(t, `done 2 {"n":2} [{first created} {second created}]`, fmt.Sprint(work.StopReason, " ", work.Iterations, " ", string(work.JSON), " ", work.Changes))
	})

	t.Run("an analysis changes only a copy", func(t *testing.T) {
		run := m.play(t, withScript("looks", "preset: review", `init; [[ $task = *'You review code'*'"mode":"analyze"'* ]] && say "$(cat code)"; rm code; end`,
			"{id: seed, run: echo original > code}, "+askCoder+", {id: after, run: cat code}"), nil)
		assert.Equal(t, "original", run.steps["work"].Text)
		assert.Equal(t, "original\n", run.steps["after"].Stdout)
	})

	t.Run("it can be a sub-agent", func(t *testing.T) {
		source := withScript("below", "tools: []", "init; call true; say Below.; end", "{id: work, agent: lead, prompt: Go.}")
		run := m.play(t, strings.Replace(source, "agents: {", "agents: {lead: {model: demo/lead, subagents: [coder]}, ", 1), m.decide(t))
		assert.Contains(t, run.steps["work"].Text, "Below.")
	})

	t.Run("max_turns bounds its model calls", func(t *testing.T) {
		run := m.play(t, withScript("chatty", "max_turns: 2", `init; for n in 1 2 3 4; do chat demo/echo | grep -q '200 OK' || exit 1; say $n; done; end`, askCoder), nil)
		assert.Equal(t, "2 max_turns", run.steps["work"].Text+" "+run.steps["work"].StopReason)
	})

	t.Run("a cancellation kills it", func(t *testing.T) {
		source := withScript("stopped", "require_approval: [shell]", `exec 9> held; flock 9; init; call true`, askCoder)
		run := m.play(t, strings.TrimSuffix(source, "}")+", finally: [{id: freed, run: flock held true}]}", func(event *eventv1.Event) {
			if event.GetApprovalRequested() != nil {
				_, err := m.Cancel(t.Context(), event.GetRunId(), client.CancelOptions{})
				require.NoError(t, err)
			}
		})
		assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, run.GetStatus())
		assert.Contains(t, run.steps, "finally.freed")
	})

	t.Run("a breach of the protocol fails the step", func(t *testing.T) {
		const use = `init; echo '{"type":"tool_use","id":"same","name":"look"}'; `
		for script, problem := range map[string]string{
			"echo Welcome; sleep 600":                     `it wrote "Welcome", and standard output is for JSON lines alone`,
			"say Hello.":                                  "its first line has the type \"text\", and not `init`",
			`echo '{"type":"init"}'`:                      "declares the capabilities: permissions",
			`init; echo '{"type":"tool_use","name":"x"}'`: "has no id, or no name",
			"init":                           "exited without a line of the type `done`",
			"init; echo Broken. >&2; exit 3": "exited with code 3: Broken.",
			`init; echo '{"type":"error","message":"Lost."}'`:           "the runtime failed: Lost.",
			`init; printf '{"type":"error","message":"Lost."}'; exit 1`: "the runtime failed: Lost.",
			`init; echo '{"type":"tool_use","id":1,"name":"x"}'`:        "`id` must be of the type string, and is a JSON number",
			use + `call true`: `which its call of "look" still has`,
			use + `echo '{"type":"tool_result","id":"same"}'; end`: `it called "look" without leave`,
			`init; call true < /dev/null | sed 's/:}/:1}/'; end`:   `it called "shell" without leave`,
		} {
			assert.Contains(t, m.play(t, withScript("breaks", "tools: []", script, askCoder), nil).GetError().GetMessage(), problem)
		}
	})

	t.Run("a missing program is named with its package", func(t *testing.T) {
		run := m.play(t, "{name: lacks, sandbox: {env: {PATH: /bin}}, agents: {coder: {model: demo/echo, runtime: codex}}, steps: [{id: none, run: '! command -v codex'}, "+askCoder+"]}", nil)
		if _, lacked := run.steps["none"]; !lacked {
			t.Skip("Codex is installed here")
		}
		assert.Contains(t, run.GetError().GetMessage(), "codex is not on the sandbox's PATH; run `npm install --global --prefix /usr/local @openai/codex`")
	})
}

func TestARuntimeResumesItsSessionAfterACrash(t *testing.T) {
	m := newScriptRuntimeMesh(t)
	decide, asked := m.decide(t), 0
	run := m.play(t, withScript("crashes", "require_approval: [shell]", `init
		[[ $task = *'"session":"mine"'* ]] || { say Starting.; call 'echo once >> log'; }
		call 'echo last >> log'
		[[ $task = *'You were cut off'*'Mend it.'*'Starting.'* ]] && say "$(echo $(cat log))"
		end`, askCoder), func(event *eventv1.Event) {
		if event.GetApprovalRequested() == nil {
			return
		}
		if asked++; asked == 2 {
			m.crash()
		} else {
			decide(event)
		}
	})
	require.Empty(t, run.GetError().GetMessage())
	work := run.steps["work"]
	assert.Equal(t, "once last", work.Text)
	assert.Equal(t, "[{shell succeeded} {shell cancelled} {shell succeeded}]", fmt.Sprint(work.Calls))
	assert.Equal(t, []string{"echo once >> log", "echo last >> log"}, work.Commands)
	assert.Equal(t, "[{log created}]", fmt.Sprint(work.Changes))
}
