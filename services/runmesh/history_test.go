package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runID returns the id of the run whose progress a command showed.
func (r result) runID() string {
	return regexp.MustCompile(`(?m)^run (\S+) of \S+ started$`).FindStringSubmatch(r.stderr)[1]
}

// lastSeqOf returns the number of the event that ended a step.
func (u *user) lastSeqOf(id, path string) string {
	var state struct {
		Steps []struct {
			Path   string
			EndSeq json.Number
		}
	}
	require.NoError(u.t, json.Unmarshal([]byte(u.runmesh(0, "runs", "state", id, "--json").stdout), &state))
	for _, step := range state.Steps {
		if step.Path == path {
			return step.EndSeq.String()
		}
	}
	require.Fail(u.t, "no such step", path)
	return ""
}

const notesWorkflow = `
name: notes
steps:
  - {id: first, run: "echo first >> notes; echo doomed > gone; echo noise"}
  - {id: second, run: 'rm gone; printf "%s\n" "$WORD" >> notes; cat notes', env: {WORD: "${{ input.word }}"}}
output: ${{ steps.second.stdout }}
`

func (u *user) runNotes(word string) string {
	u.write("runmesh.yaml", anyMachine)
	u.write("notes.yaml", notesWorkflow)
	return u.runmesh(0, "run", "notes.yaml", "--input", `{"word": "`+word+`"}`).runID()
}

func TestAForkHasTheFilesOfItsStepAndNamesItsSource(t *testing.T) {
	u := newUser(t)
	source := u.runNotes("original")
	fork := u.runmesh(0, "runs", "fork", source, "--step", "second", "--input", `{"word": "forked"}`)
	assert.JSONEq(t, `"first\nforked\n"`, fork.stdout)
	assert.Contains(t, fork.stderr, "run is a fork of "+source+" at second\n[first] kept\n[second] started")
	assert.NotContains(t, fork.stderr, "noise")

	assert.Regexp(t, `source +a fork of `+source+` at second, after its event \d+\n`, u.runmesh(0, "runs", "show", fork.runID()).stdout)
	assert.Regexp(t, `(?s)run.started +- +own\n.*step.completed +first +inherited\n.*run.forked +- +own\n`, u.runmesh(0, "runs", "events", fork.runID()).stdout)
	assert.Regexp(t, `^ID .*\n`+fork.runID()+` .*\n$`, u.runmesh(0, "runs", "list", "--source", source).stdout)
	assert.JSONEq(t, `"first\noriginal\n"`, u.runmesh(0, "runs", "watch", source).stdout)

	u.write("later.yaml", strings.Replace(notesWorkflow, "cat notes", "sort -r notes", 1))
	assert.JSONEq(t, `"original\nfirst\n"`, u.runmesh(0, "runs", "fork", source, "--step", "second", "--workflow", "later.yaml").stdout)
	u.write("output.json", `{"stdout": "replaced"}`)
	assert.JSONEq(t, `"replaced"`, u.runmesh(0, "runs", "fork", source, "--step", "second", "--output", "@output.json").stdout)

	u.write("earlier.yaml", strings.Replace(notesWorkflow, "echo first", "echo 1st", 1))
	for _, test := range []struct {
		args    string
		code    int
		message string
	}{
		{"fork ID", 2, "--step"},
		{"fork ID --step secnd", 2, `did you mean "second"?`},
		{"fork ID --step second --turn -1", 2, "from 0"},
		{"fork ID --step second --feedback Hm.", 2, "for an agent"},
		{"fork ID --step second --output=", 2, "--output is not JSON"},
		{"fork ID --step second --workflow earlier.yaml", 2, "first"},
		{"fork ID --step second --workflow absent.yaml", 3, "absent.yaml"},
		{"fork absent --step second", 3, "absent"},
		{"retry ID", 2, "completed"},
		{"state ID --seq last", 2, "an event's number"},
		{"state ID --seq 9999", 2, "9999"},
	} {
		args := strings.Fields("runs " + strings.Replace(test.args, "ID", source, 1))
		assert.Contains(t, u.runmesh(test.code, args...).stderr, test.message, test.args)
	}
}

func TestStateFilesAndDiffLookBack(t *testing.T) {
	u := newUser(t)
	id := u.runNotes(`\u001b[2J`)
	seq := u.lastSeqOf(id, "first")

	then := u.runmesh(0, "runs", "state", id, "--seq", seq).stdout
	assert.Regexp(t, `(?s)event +`+seq+`, at .*commits +\d+\n\nSTEP .*\nfirst +run +completed +1 +2 +`+seq+` .*noise`, then)
	assert.NotContains(t, then, "second")
	assert.Regexp(t, `(?s)status +completed.*\nsecond +run +completed`, u.runmesh(0, "runs", "state", id).stdout)

	assert.Regexp(t, `\n0\d+ +7 +/workspace/gone\n0\d+ +6 +/workspace/notes\n$`, u.runmesh(0, "runs", "files", id, "--seq", seq).stdout)
	assert.NotContains(t, u.runmesh(0, "runs", "files", id).stdout, "gone")
	assert.NotContains(t, u.runmesh(0, "runs", "files", id, "--seq", seq, "--path", "/workspace/gone", "--json").stdout, "notes")
	assert.Contains(t, u.runmesh(0, "runs", "files", id, "--seq", "1").stderr, "no files")

	assert.Regexp(t, `(?s)^deleted /workspace/gone .*\n-doomed\nchanged /workspace/notes .*\n first\n\+␛\[2J\n$`, u.runmesh(0, "runs", "diff", id, "--since", seq).stdout)
	assert.Regexp(t, `(?s)^added /workspace/notes .*\n\+first\n$`, u.runmesh(0, "runs", "diff", id, "--seq", seq, "--path", "/workspace/notes").stdout)
	assert.Contains(t, u.runmesh(0, "runs", "diff", id, "--since", seq, "--seq", seq).stderr, "no file changed")
}

func TestARetryRunsOnlyTheItemsThatDidNotSucceed(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	u.write("w.yaml", fmt.Sprintf(`
name: w
steps:
  - id: each
    map: ${{ [1, 2, 3] }}
    concurrency: 1
    do:
      - {id: call, run: 'echo $N >> "$DIR/calls"; test $N != 2 -o -e "$DIR/mended"', env: {N: "${{ item }}", DIR: %q}}
output: ${{ size(steps.each) }}
`, u.dir))
	failed := u.runmesh(1, "run", "w.yaml").runID()
	again := u.runmesh(1, "runs", "retry", failed).runID()
	u.write("mended", "")
	retried := u.runmesh(0, "runs", "retry", again)
	assert.JSONEq(t, "3", retried.stdout)
	assert.Equal(t, "1\n2\n2\n2\n3\n", u.read("calls"))
	assert.Regexp(t, `(?s)run is a retry of `+again+`\n\[each\[0\].call\] kept\n.*\[each\] 3 of 3 items\n`, retried.stderr)
}

func TestAForkAsksOnlyForApprovalsThatAreStillOpen(t *testing.T) {
	u := newUser(t)
	u.write("w.yaml", `{name: w, steps: [{id: one, approval: {message: "First?"}}, {id: two, approval: {message: "Second?"}}]}`)
	run := u.start("run", "w.yaml")
	id := run.await(`^run (\S+) of w`)
	for range 2 {
		u.runmesh(0, "approvals", "approve", id, run.await(`runmesh approvals approve \S+ (\S+)`))
	}
	run.end(0)

	fork := u.start("runs", "fork", id, "--step", "two")
	forkID := fork.await(`^run (\S+) of w`)
	assert.Equal(t, "Second", fork.await(`(\w+)\?$|(?:First|approved)|  (\w+)\?`))
	fork.interrupt()
	fork.end(130)
	assert.Regexp(t, `status +cancelled`, u.runmesh(0, "runs", "show", forkID).stdout)
}

const (
	thinkerScript = `
thinker: &turns
  - calls: [{tool: run_code, with: {language: bash, code: echo one}}]
  - calls: [{tool: run_code, with: {language: bash, code: echo two}}]
  - text: "Told: ${{ prompt }}"
  - text: "Told again: ${{ prompt }}"
other: *turns
`
	thinkerWorkflow = `
name: think
agents:
  thinker: {model: s/thinker, tools: [run_code], max_turns: 5}
steps: [{id: ask, agent: thinker, prompt: Think hard.}]
output: ${{ steps.ask.text }}
`
)

func (u *user) runThinker() string {
	u.script(thinkerScript)
	u.write("think.yaml", thinkerWorkflow)
	return u.runmesh(0, "run", "think.yaml").runID()
}

func TestAnAgentIsForkedWithAPromptAtATurnOrWithFeedback(t *testing.T) {
	u := newUser(t)
	id := u.runThinker()
	fork := func(args ...string) result {
		return u.runmesh(0, append([]string{"runs", "fork", id, "--step", "ask"}, args...)...)
	}
	prompted := fork("--prompt", "Rest.", "--system", "Be calm.")
	assert.JSONEq(t, `"Told: Rest."`, prompted.stdout)
	assert.Contains(t, u.runmesh(0, "runs", "transcript", prompted.runID()).stdout, "Be calm.")
	assert.Regexp(t, `^"Told again: .*Shorter."`, fork("--keep-conversation", "--feedback", "Shorter.").stdout)

	turned := fork("--turn", "1", "--model", "s/other")
	assert.JSONEq(t, `"Told: Think hard."`, turned.stdout)
	assert.Regexp(t, `(?s)agent thinker on s/other.*\$ echo two`, turned.stderr)
	assert.NotContains(t, turned.stderr, "echo one")

	seq := regexp.MustCompile(`(?m)^(\d+) .* agent.turn_ended`).FindStringSubmatch(u.runmesh(0, "runs", "events", id).stdout)[1]
	then := u.runmesh(0, "runs", "transcript", id, "--at", seq).stdout
	assert.Contains(t, then, "echo one")
	assert.NotContains(t, then, "echo two")
}

func TestAnAgentGoesOnFromItsCheckpointOnAnotherMesh(t *testing.T) {
	u := newUser(t)
	id := u.runThinker()
	u.runmesh(0, "runs", "checkpoint", id, "ask", "--turn", "1", "--out", "saved.json")
	saved := u.read("saved.json")
	assert.Equal(t, saved, u.runmesh(0, "runs", "checkpoint", id, "--turn", "1").stdout)
	assert.Contains(t, u.runmesh(2, "runs", "checkpoint", id, "--out", "saved.json").stderr, "--force")

	elsewhere := t.TempDir()
	resume := func(code int, workflow, checkpoint string) result {
		u.write("resumed.yaml", workflow)
		u.write("given.json", checkpoint)
		return u.runmesh(code, "run", "resumed.yaml", "--agent-checkpoint", "given.json", "--data", elsewhere)
	}
	resumed := resume(0, thinkerWorkflow, strings.ReplaceAll(saved, "\n", "\r\n"))
	assert.JSONEq(t, `"Told: Think hard."`, resumed.stdout)
	assert.Contains(t, resumed.stderr, "echo two")
	assert.NotContains(t, resumed.stderr, "echo one")

	for _, damaged := range []string{"", saved[:len(saved)/2], strings.Replace(saved, "Think hard.", "Think not.", 1)} {
		assert.Contains(t, resume(2, thinkerWorkflow, damaged).stderr, "damaged")
	}
	assert.Contains(t, resume(2, strings.NewReplacer("thinker:", "sage:", "agent: thinker", "agent: sage").Replace(thinkerWorkflow), saved).stderr, "thinker")
	mismatched := resume(2, strings.NewReplacer("s/thinker", "s/other", "max_turns: 5", "max_turns: 1").Replace(thinkerWorkflow), saved).stderr
	assert.Contains(t, mismatched, "s/other")
	assert.Contains(t, mismatched, "turn")
}
