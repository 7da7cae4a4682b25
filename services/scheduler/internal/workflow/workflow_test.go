package workflow_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var limits = config.Default().Limits

func TestAValidFileGivesItsDefinition(t *testing.T) {
	definition, err := workflow.Parse(`
name: triage
version: 1.10
agents:
  reader: {model: local/qwen, tools: [run_code], max_turns: 3, options: {temperature: 0}}
steps:
  - {id: 前, run: "true", shell: bash -eu, timeout: 1h30m}
  - {id: human-review, agent: reader, prompt: "${{ steps['前'].stdout }}"}
output: ${{ steps["human-review"].text }}
`, limits, nil)
	require.NoError(t, err)

	assert.Equal(t, "1.10", definition.Version)
	assert.Equal(t, 90*time.Minute, definition.Steps[0].Timeout)
	assert.Equal(t, []string{"bash", "-eu"}, definition.Steps[0].Action.(*workflow.Command).Shell)
	agent := definition.Agent(definition.Steps[1].Action.(*workflow.Delegate).Agent.Written())
	assert.Equal(t, int32(3), agent.MaxTurns)
	assert.Equal(t, 30*time.Second, agent.ToolTimeout)
	assert.Equal(t, new(0.0), agent.Options.Temperature)
}

func TestEachMistakeIsNamedOnceWithItsPlace(t *testing.T) {
	const agent = "agents: {a: {model: m/m}}\n"
	for source, want := range map[string]string{
		"steps: [{id: a, set: 1, timout: 5s}]":                       `2:25: unknown key "timout"; did you mean "timeout"?`,
		"steps: [{id: a, rnu: ls}]":                                  `2:17: unknown kind of step "rnu"; did you mean "run"?`,
		"steps: [{id: a}]":                                           `2:9: the step does nothing; give it one of set, run, tool, agent`,
		"steps: [{id: a, set: 1, run: ls}]":                          `2:25: the step has both "set" and "run"; a step has one kind, so make it two`,
		"steps: [{set: 1}]":                                          "2:9: the step has no id; add one, like `id: step1`",
		"steps: [{id: a.b, set: 1}]":                                 `2:14: "a.b" must be 1 to 128 letters, digits, _ and -`,
		"steps:\n- {id: a, set: 1}\n- {id: a, set: 2}":               `4:8: duplicate id "a"; it is also on line 3`,
		"steps:\n- id: a\n  set: >\n    $1 ${{ 1 }}\n    é ${{ x }}": `6:7: bad expression "x"`,
		"steps: [hello]":                                             "2:9: expected a step, like `{id: hello, run: echo hello}`, found \"hello\"",
		"steps: {id: a}":                                             `2:8: expected a list, found a map`,
		"steps: []":                                                  "2:8: the workflow has no steps; add some, like `steps: [{id: hello, run: echo hello}]`",
		"steps: [{id: a, run: ls, timeout: 5}]":                      `2:35: the duration 5 has no unit; write it like 5ms, 5s or 5m`,
		"steps: [{id: a, run: ls, timeout: 0s}]":                     `2:35: a time-out of 0s would fail at once; give a longer one, or leave it out`,
		"steps: [{id: a, run: ''}]":                                  `2:17: the script is empty`,
		"steps: [{id: a, run: ls, env: {A-B: 1}}]":                   `2:32: a shell cannot read the variable "A-B"; use letters, digits and _, with no digit first`,
		"steps: [{id: a, set: '${{ inptu.x }}'}]":                    `2:22: bad expression "inptu.x": unknown name "inptu"; did you mean "input"?`,
		"steps: [{id: a, set: '${{ run.di }}'}]":                     `2:22: bad expression "run.di": run has no "di"; did you mean "id"?`,
		"steps: [{id: a, set: '${{ steps.a }}'}]":                    `2:22: bad expression "steps.a": the step "a" cannot have finished here; only steps that`,
		"steps: [{id: total, set: 1}]\noutput: ${{ steps.totl }}":    `3:9: bad expression "steps.totl": unknown step "totl" in this list or around it; did you mean "total"?`,
		"steps: [{id: a-b, set: 1}]\noutput: ${{ steps.a-b }}":       `3:9: bad expression "steps.a-b": a name with a hyphen is read as steps["a-b"]`,
		agent + "steps: [{id: s, agent: b, prompt: hi}]":             `3:24: unknown agent "b"; did you mean "a"?`,
		agent + "steps: [{id: s, agent: a}]":                         "3:17: the step has no prompt; add `prompt:` with the agent's task",
		"agents: {a: {}}\nsteps: [{id: s, set: 1}]":                  `2:13: the agent has no model; give it PROVIDER/MODEL or an alias from the server's config`,
		"agents: {a: {model: m, tools: [runcode]}}\n" + oneStep:      `2:32: unknown tool "runcode"; did you mean "run_code"?`,
		"agents: {a: {model: m, max_turns: many}}\n" + oneStep:       `2:35: expected a whole number, found "many"`,
		"agents: {a: {model: m, max_turns: 0}}\n" + oneStep:          `2:35: max_turns must be at least 1, not "0"`,
		"agents: {a: {model: m, system: '${{ x( }}'}}\n" + oneStep:   `2:32: bad expression "x(": it ends too soon`,
		"steps: [{id: a, run: 'echo ${{ input.x }}'}]":               `2:22: the script holds the expression "${{ input.x }}", whose value a shell would run as code; pass it through env`,
	} {
		assertOneMistake(t, source, want)
	}
}

// assertOneMistake checks how the only message about a file starts. The file gets a name on line 1.
func assertOneMistake(t *testing.T, source, want string) {
	t.Helper()
	if _, err := workflow.Parse("name: test\n"+source, limits, nil); assert.Error(t, err, source) {
		assert.True(t, strings.HasPrefix(err.Error(), want), "%s\n got: %v\nwant: %s", source, err, want)
		assert.NotContains(t, err.Error(), "\n", source)
	}
}

const oneStep = "steps: [{id: s, set: 1}]"

func TestEveryMistakeIsReportedInOrder(t *testing.T) {
	_, err := workflow.Parse(`name: Not A Name
steps:
  - id: a
    set: ${{ 1 + }}
    set: 2
  - id: b
    agent: nobody
    prompt: hi
outptu: 1
`, limits, nil)
	require.Error(t, err)
	var places []string
	for line := range strings.Lines(err.Error()) {
		place, _, _ := strings.Cut(line, ": ")
		places = append(places, place)
	}
	assert.Equal(t, []string{"1:7", "4:10", "5:5", "7:12", "9:1"}, places)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "name: a\nsteps:\n  - id: a\n    run: |\n      echo é\n      echo 前\n"
	for _, source := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "%YAML 1.2\n---\n" + clean + "...\n",
		"{\n\t\"name\": \"a\", \"steps\": [{\"id\": \"a\", \"run\": \"echo \\u00e9\\necho 前\\n\"}]}",
	} {
		definition, err := workflow.Parse(source, limits, nil)
		require.NoError(t, err, source)
		assert.Equal(t, "echo é\necho 前\n", definition.Steps[0].Action.(*workflow.Command).Script)
	}
	_, err := workflow.Parse("# to do\n", limits, nil)
	assert.EqualError(t, err, "1:1: the file is empty; a workflow needs a name and steps")
}

func TestASourceOverTheLimitIsRefusedByName(t *testing.T) {
	_, err := workflow.Parse("name: big\n#"+strings.Repeat("x", int(limits.WorkflowSource)), limits, nil)
	assert.EqualError(t, err, "1:1: the workflow is over the limit of 1 MiB (limits.workflow_source)")
}
