package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
)

// language is one that testdata/code has each program in.
type language struct {
	extension, interpreter string
}

var languages = []language{{"ts", "node"}, {"py", "python3"}}

// need looks where a sandbox does, which sees nothing of the host but /usr.
func (l language) need(t *testing.T) {
	for _, folder := range []string{"/usr/local/bin/", "/usr/bin/"} {
		if exec.CommandContext(t.Context(), folder+l.interpreter, "--version").Run() == nil {
			return
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must have %s in /usr", l.interpreter)
	t.Skip("a sandbox has no " + l.interpreter)
}

// coder is a user who has the programs in their folder.
type coder struct {
	*user
	language
	c *client.Client
}

func (u *user) copyPrograms() {
	require.NoError(u.t, os.CopyFS(u.dir, os.DirFS("testdata/code")))
}

func (c coder) file(name string) string { return name + "." + c.extension }

// edit writes a program under another name, with one change.
func (c coder) edit(name, as, old, replacement string) string {
	require.Contains(c.t, c.read(c.file(name)), old)
	c.write(c.file(as), strings.Replace(c.read(c.file(name)), old, replacement, 1))
	return c.file(as)
}

func (c coder) begin(workflow string, input any) string {
	run, err := c.c.Start(c.t.Context(), workflow, client.StartOptions{Input: json.RawMessage(jsontext.Of(input))})
	require.NoError(c.t, err)
	return run.GetId()
}

// finish waits for a run, and also returns its events by type.
func (c coder) finish(id string) (*runv1.Run, map[string][]*eventv1.Event) {
	events := map[string][]*eventv1.Event{}
	for e, err := range c.c.Watch(c.t.Context(), id, client.WatchOptions{}) {
		require.NoError(c.t, err)
		events[e.GetType()] = append(events[e.GetType()], e)
	}
	run, err := c.c.Get(c.t.Context(), id)
	require.NoError(c.t, err)
	return run, events
}

func logOf(events map[string][]*eventv1.Event) (lines []string) {
	for _, e := range events["log.written"] {
		lines = append(lines, e.GetLogWritten().GetText())
	}
	return lines
}

func TestWorkflowsAsCode(t *testing.T) {
	t.Parallel()
	for _, l := range languages {
		t.Run(l.extension, func(t *testing.T) {
			l.need(t)
			u := newUser(t)
			u.copyPrograms()
			u.configure(followScript(t, func(c cue) map[string]any {
				return map[string]any{"content": c.Messages[0].Content + " " + c.last()}
			}))
			_, _, c := startDev(u)
			mustRegister(t, c, "%s", echoWorkflow)
			for name, test := range map[string]func(coder){
				"every call": coder.tour, "errors": coder.errors, "no interpreter": coder.noInterpreter, "a wrong token": coder.wrongToken,
				"a snapshot": coder.snapshot, "history": coder.history, "the example": coder.example, "slips": coder.slips,
			} {
				t.Run(name, func(t *testing.T) {
					own := *u
					own.t = t
					test(coder{&own, l, c})
				})
			}
		})
	}
}

func (c coder) tour() {
	t, ctx := c.t, c.t.Context()
	c.runmesh(0, "register", c.file("tour"))
	id := c.begin("tour", map[string]int64{"big": 1<<63 - 3})
	for _, payload := range []string{`{"order": 6}`, `{"order": 7}`} {
		_, err := c.c.Signal(ctx, id, "payment", client.SignalOptions{Payload: json.RawMessage(payload)})
		require.NoError(t, err)
	}
	var signing string
	for e, err := range c.c.Watch(ctx, id, client.WatchOptions{}) {
		require.NoError(t, err)
		switch asked := e.GetApprovalRequested(); {
		case asked.GetMessage() == "Stop?":
			require.NoError(t, c.c.Reject(ctx, id, asked.GetId(), client.DecisionOptions{}))
		case asked != nil:
			signing = asked.GetId()
			assert.Equal(t, "9223372036854775807", asked.GetPayload().GetText())
		case e.GetSandboxParked() != nil && signing != "":
			require.NoError(t, c.c.Approve(ctx, id, signing, client.DecisionOptions{Comment: "Yes."}))
			signing = ""
		}
	}

	run, events := c.finish(id)
	require.Nil(t, run.GetError())
	want, err := jsontext.Compact(`{
		"flaky": [3, 1], "slow": "workflow timeout main.slow",
		"files": ["text stdin env stand-in\n", {"stdout": "", "stderr": "no\n", "exit_code": 3}, 137],
		"said": "Of 9223372036854775805. ${{ text }}", "answered": "Of 9223372036854775805. Hello", "shouted": "QUIET", "child": {"big": 9223372036854775807},
		"never": "workflow timeout main.never", "refused": "workflow rejected main.refuse", "comment": "Yes.", "event": {"order": 7}, "restarted": true
	}`)
	require.NoError(t, err)
	assert.Equal(t, want, run.GetOutput().GetText())
	assert.Regexp(t, `^again\nfirst 9223372036854775807 \S+ (string|<class 'list'>)\nagain\nagain$`, strings.Join(logOf(events), "\n"),
		"a step that gave another value after the wait would have its line twice")
	assert.Equal(t, `{"big":9223372036854775807}`, run.GetMetadata().GetText())
	require.Len(t, events["custom.toured"], 1)
	assert.Equal(t, `{"tenant":"default"}`, events["custom.toured"][0].GetCustom().GetPayload().GetText())
	assert.Len(t, events["model.started"], 2)
	c.replays(id, c.file("tour"))
}

// replays records a run, and tests that against a file.
func (c coder) replays(id, file string) {
	recording := id + ".recording.yaml"
	assert.NotContains(c.t, c.runmesh(0, "runs", "record", id, "--out", recording).stderr, "warning")
	assert.Contains(c.t, c.runmesh(0, "test", recording, "--workflow", file).stdout, "the program itself was not run\n\n1 passed")
}

func (c coder) errors() {
	c.runmesh(0, "register", c.file("failing"))
	boom := `^\w+Error: boom\n    at explode \(parts/fuse\.\w+:2\b.*`
	for _, want := range []struct{ how, code, step, message string }{
		{"own", "failed", "main", boom + `\n    at .*failing\.(ts:9|py:11)\b.*$`},
		{"task", "failed", "main.task", boom + `(\n    at async .*failing\.ts:10\b.*)?$`},
		{"tool", "tool_failed", "main.call", `4`},
		{"twice", "failed", "main", `two steps are named "same".*\n    at .*failing\.(ts:12|py:14)\b`},
		{"nested", "failed", "main.outer", `"inner" is inside the function of the step "outer"`},
		{"unknown", "failed", "main", `unknown agent "nobody".*\n    at .*failing\.(ts:14|py:16)\b`},
		{"note", "failed", "main", `expected a name .* found "no spaces"`},
		{"value", "failed", "main.value", `TypeError: .*JSON`},
		{"exit", "failed", "main", `^the program exited without returning$`},
	} {
		run, events := c.finish(c.begin("failing", want.how))
		failure := run.GetError()
		assert.Equal(c.t, []string{"workflow", want.code, want.step}, []string{failure.GetKind(), failure.GetCode(), failure.GetStep()}, want.how)
		assert.Regexp(c.t, want.message, failure.GetMessage(), want.how)
		assert.Contains(c.t, logOf(events), "last words", want.how)
	}
	failed := c.runmesh(1, "run", c.withEnv(`"EARLY": "1"`))
	assert.Regexp(c.t, `Error: boom\n    at explode \(parts/fuse.*\n    at .*changed\.(ts:5|py:6)\b`, failed.stderr)
}

func (c coder) slips() {
	c.runmesh(0, "register", c.file("careless"))
	run, events := c.finish(c.begin("careless", "values"))
	assert.Equal(c.t, "[1]", run.GetOutput().GetText(), "%v", run.GetError())
	assert.Regexp(c.t, `^\[ ?'1', '2' ?\]$`, strings.Join(logOf(events), "\n"))
	if c.extension == "ts" {
		run, _ = c.finish(c.begin("careless", "late"))
		assert.Equal(c.t, `"caught"`, run.GetOutput().GetText(), "%v", run.GetError())
		run, _ = c.finish(c.begin("careless", "never"))
		assert.Contains(c.t, run.GetError().GetMessage(), `unknown agent "nobody"`)
	}
}

// withEnv returns a file that has the failing program with a variable.
func (c coder) withEnv(variable string) string {
	sandbox := map[string]string{"ts": "sandbox: ", "py": "sandbox="}[c.extension]
	return c.edit("failing", "changed", `"failing",`, `"changed", `+sandbox+`{"env": {`+variable+`}},`)
}

func (c coder) noInterpreter() {
	assert.Contains(c.t, c.runmesh(1, "run", c.withEnv(`"PATH": "/nowhere"`)).stderr, `"`+c.interpreter+`" is not a program in the sandbox`)
}

func (c coder) wrongToken() {
	ran := c.runmesh(0, "run", c.file("bare")+".yaml")
	assert.JSONEq(c.t, `["", "{\"ask\":1,\"output\":null}\n"]`, ran.stdout)
	_, events := c.finish(ran.runID())
	assert.Equal(c.t, []string{"right"}, logOf(events))
}

func (c coder) snapshot() {
	assert.Contains(c.t, c.runmesh(0, "register", "--build", c.file("built/tools")).stdout, "sandbox: {from: tools@v1}")
	assert.JSONEq(c.t, `"built"`, c.runmesh(0, "run", c.file("built/app")).stdout)

	c.runmesh(0, "run", c.edit("built/tools", "built/second", "v1", "v2"))
	assert.JSONEq(c.t, `"built"`, c.runmesh(0, "run", c.edit("built/app", "built/later", "v1", "v2")).stdout, "any run of a set-up leaves a snapshot")
}

func (c coder) history() {
	t := c.t
	failed := c.runmesh(1, "run", c.file("notes"), "--input", `"one"`).runID()
	_, events := c.finish(failed)
	var drawn string
	require.NoError(t, json.Unmarshal([]byte(events["step.completed"][0].GetStepCompleted().GetOutput().GetText()), &drawn))

	mended := c.edit("notes", "mended", `"false"`, `"true"`)
	c.runmesh(0, "register", mended)
	retried := c.runmesh(0, "runs", "retry", failed, "--workflow", "notes")
	assert.JSONEq(t, jsontext.Of([]string{drawn, drawn + "one "}), retried.stdout)

	forked := c.runmesh(0, "runs", "fork", retried.runID(), "--step", "main.echo", "--input", `"two"`)
	assert.JSONEq(t, jsontext.Of([]string{drawn, drawn + "two "}), forked.stdout, "the files are as they were, and the step has the new input")
	replaced := c.runmesh(0, "runs", "fork", retried.runID(), "--step", "main.draw", "--output", `"given"`)
	assert.JSONEq(t, jsontext.Of([]string{"given", drawn + "one "}), replaced.stdout)

	c.replays(failed, c.file("notes"))
	c.replays(retried.runID(), mended)
}

func (c coder) example() {
	abs := func(path string) string {
		path, err := filepath.Abs(path)
		require.NoError(c.t, err)
		return path
	}
	if c.extension == "ts" {
		ran := c.runmesh(0, "run", abs("../../examples/code-typescript")+"/workflow.ts", "--input", `{"below": 12}`, "--out", "out")
		assert.JSONEq(c.t, `{"count": 5, "largest": 11}`, ran.stdout)
		assert.Equal(c.t, "2\n3\n5\n7\n11\n", c.read("out/primes.txt"))
		return
	}
	c.write("a.txt", "Tides rise, and tides fall.")
	c.write("b.txt", "tides")
	c.write("c.bin", "\xff")
	ran := c.runmesh(0, "run", abs("../../examples/code-python")+"/workflow.py", "--attach", "a.txt", "--attach", "b.txt", "--attach", "c.bin", "--input", `{"top": 1}`)
	assert.JSONEq(c.t, `{"words": 5, "common": {"tides": 3}}`, ran.stdout)
	assert.Contains(c.t, ran.stderr, "c.bin is left out: UnicodeDecodeError")
}

func TestAProgramRunsInALocalSandboxBelowAPackageOfModules(t *testing.T) {
	languages[0].need(t)
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	u.write("package.json", `{"type": "module"}`)
	u.write("node_modules/strict/package.json", "{}")
	u.write("node_modules/strict/index.js", "exports.check = () => {\n  throw new Error('refused');\n};")
	u.write("é.js", strings.Replace(typeScriptProgram, "() => 1", "() => check()", 1)+`import { check } from "strict";`)
	failed := u.on(filepath.Join(u.dir, "data")).runmesh(1, "run", "é.js")
	assert.Regexp(t, `Error: refused\n    at \S+ \(é.js:2:50\)\n$`, failed.stderr, "a package's frames are left out")
}
