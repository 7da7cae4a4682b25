package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// script gives the user a provider, s, whose models play these turns.
func (u *user) script(turns string) {
	u.write("script.yaml", turns)
	u.write("runmesh.yaml", anyMachine+"models: {providers: {s: {kind: script, file: script.yaml}}}\n")
}

func TestAnAgentIsSteeredAndLookedInto(t *testing.T) {
	u := newUser(t)
	u.script(`
lead:
  - calls: [{tool: delegate, with: {agent: scout, task: Measure it.}}]
  - text: "The scout says: ${{ results[0].text }}"
scout:
  - calls: [{tool: ask_user, with: {question: "How many?", type: integer}}]
  - text: "I was told: ${{ prompt }}"
`)
	u.write("w.yaml", `
name: w
agents:
  lead: {model: s/lead, subagents: [scout]}
  scout: {model: s/scout, tools: [ask_user]}
steps: [{id: ask, agent: lead, prompt: "Go.\e[2J"}]
output: ${{ steps.ask.text }}
`)
	const scout = "ask/scout[0]"
	run := u.start("run", "w.yaml")
	id := run.await(`runmesh approvals approve (\S+) apr_\d+ --comment ANSWER`)
	assert.Regexp(t, `STEP +KIND +TOOL .*\n.* ask/scout\[0\] +question +ask_user .* How many\?`, u.runmesh(0, "approvals", "list").stdout)
	assert.Contains(t, u.runmesh(0, "approvals", "show", id).stdout, "answer: a whole number")
	assert.Regexp(t, `\nask +\d+ +lead +s/lead +running .*\nask/scout\[0\] +\d+ +scout +s/scout +ready `, u.runmesh(0, "runs", "agents", id).stdout)
	assert.Contains(t, u.runmesh(0, "__complete", "runs", "steer", id, "--agent", "").stdout, scout+"\tscout · ready")
	assert.Contains(t, u.runmesh(0, "__complete", "approvals", "approve", id, "").stdout, "\tHow many?")

	u.runmesh(2, "runs", "steer", id, "Hello?", "--agent", "nobody")
	u.runmesh(0, "runs", "steer", id, "Use metres.", "--agent", scout)
	assert.Contains(t, u.runmesh(2, "approvals", "approve", id, "--comment", "many").stderr, "many")
	u.runmesh(2, "approvals", "revise", id, "--comment", "3")
	u.runmesh(0, "approvals", "approve", id, "--comment", "3")
	assert.Regexp(t, `(?s)\[ask/scout\[0\]\] steered by \S+: Use metres.*"The scout says: I was told: Use metres."`, run.end(0))

	assert.Regexp(t, `(?s)^ask  lead · terminated · text\n\nuser\n  Go.␛\[2J\n.*→ delegate.*The scout says`, u.runmesh(0, "runs", "transcript", id).stdout)
	assert.Regexp(t, `(?s)Measure it.*decision  approved by \S+: 3.*ask_user · succeeded.*answer: 3.*Use metres`, u.runmesh(0, "runs", "transcript", id, scout).stdout)
	u.runmesh(3, "runs", "transcript", id, "nobody")
	var listed struct {
		Agents []struct{ Health struct{ ModelCalls int } }
	}
	require.NoError(t, json.Unmarshal([]byte(u.runmesh(0, "runs", "agents", id, "--json").stdout), &listed))
	assert.Equal(t, 2, listed.Agents[1].Health.ModelCalls)
	assert.Contains(t, u.runmesh(0, "runs", "transcript", id, "--json").stdout, `"toolUse"`)
}

func TestOutGetsWhatTheRunMadeAndReplacesNothing(t *testing.T) {
	u := newUser(t)
	u.script(`
lead:
  - calls:
      - {tool: run_code, with: {language: bash, code: 'printf lead >"$RUNMESH_OUTPUT/a.txt"; printf "\211PNG\r\n\032\n" >seen.png'}}
  - calls:
      - {tool: delegate, with: {agent: scout, task: Write.}}
      - {tool: read_file, with: {path: seen.png}}
      - {tool: run_code, with: {language: bash, code: "yes | head -c 200000"}}
  - text: Done.
scout:
  - calls: [{tool: run_code, with: {language: bash, code: 'printf scout >"$RUNMESH_OUTPUT/a.txt"'}}]
  - text: Done.
`)
	u.write("child.yaml", `{name: child, steps: [{id: make, run: 'printf child >"$RUNMESH_OUTPUT/a.txt"'}]}`)
	u.write("w.yaml", `
name: w
agents:
  lead: {model: s/lead, tools: [run_code, read_file], subagents: [scout]}
  scout: {model: s/scout, tools: [run_code]}
steps:
  - {id: ask, agent: lead, prompt: Go.}
  - {id: kid, workflow: child}
  - {id: last, run: 'printf step >"$RUNMESH_OUTPUT/log"; exit 1'}
`)
	u.write("given.txt", "given")
	u.write("out/log", "mine")
	require.NoError(t, os.Symlink("../outside", filepath.Join(u.dir, "out/a.txt")))
	u.runmesh(0, "register", "child.yaml")
	assert.Contains(t, u.runmesh(2, "run", "w.yaml", "--out", "given.txt").stderr, "--out takes a folder")

	ran := u.runmesh(1, "run", "w.yaml", "--attach", "given.txt", "--out", "out")
	assert.Regexp(t, `read_file ended in [\d.]+m?s\n`, ran.stderr)
	assert.Contains(t, ran.stderr, "save a large result to a file")
	entries, err := os.ReadDir(filepath.Join(u.dir, "out"))
	require.NoError(t, err)
	saved := map[string]string{}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			saved[entry.Name()] = u.read("out/" + entry.Name())
		}
	}
	assert.Equal(t, map[string]string{"a-2.txt": "lead", "a-3.txt": "scout", "a-4.txt": "child", "log": "mine", "log-2": "step"}, saved)
	assert.NoFileExists(t, filepath.Join(u.dir, "outside"))
}
