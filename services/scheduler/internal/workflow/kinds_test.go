package workflow_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func TestLeftOutKeysGetTheirDefaults(t *testing.T) {
	definition, err := workflow.Parse(`
name: defaults
retry: {attempts: 2}
concurrency: {}
tools: {t: {http: {url: "https://example.com"}}}
steps:
  - {id: a, tool: t}
  - {id: b, loop: {while: true}, do: &body [{id: c, log: hi}]}
  - {id: d, map: [], do: *body}
  - {id: e, parallel: *body}
  - {id: f, run: ls, retry: {delay: 1m}}
`, limits, nil)
	require.NoError(t, err)

	steps := definition.Steps
	assert.Equal(t, 1, definition.Concurrency.Limit)
	assert.Equal(t, "POST", steps[0].Action.(*workflow.Invoke).Tool.HTTP.Method)
	assert.Equal(t, workflow.Retry{Attempts: 2, Backoff: "exponential", Delay: time.Second, MaxDelay: 30 * time.Second}, steps[0].Retry)
	assert.Equal(t, int32(1), steps[1].Retry.Attempts, "the file's retry is only for calls")
	assert.Equal(t, 10, steps[1].Action.(*workflow.Loop).Max)
	assert.Equal(t, "info", steps[1].Action.(*workflow.Loop).Steps[0].Action.(*workflow.Log).Level)
	assert.Equal(t, 10, steps[2].Action.(*workflow.Map).Concurrency)
	assert.Equal(t, workflow.All, steps[3].Action.(*workflow.Parallel).Strategy)
	assert.Equal(t, []string{"sh", "-e"}, steps[4].Action.(*workflow.Command).Shell)
	assert.Equal(t, time.Minute, steps[4].Retry.MaxDelay)
}

func TestMistakesInAStep(t *testing.T) {
	const do = ", do: [{id: b, set: 1}]"
	for keys, want := range map[string]string{
		"sequence: []": "2:27: this needs steps under `sequence:`",
		"sequence: ls": `2:27: expected a list, found "ls"`,
		"parallel: [{id: b, set: 1}], strategy: rac": `2:56: unknown strategy "rac"; did you mean "race"?`,
		"branch: []":             `2:25: this needs cases`,
		"branch: [hello]":        `2:26: expected a map, found "hello"`,
		"branch: [{when: true}]": "2:26: this needs steps under `do:`",
		"branch: [{do: &b [{id: b, set: 1}]}, {do: *b}]": "2:54: this case can never match, because the one above it has no `when`",
		"branch: [{when: input.x" + do + "}]":            `2:33: expected true, false or one expression, found "input.x"`,
		"set: 1, if: '${{ true }} && ${{ true }}'":       `2:29: expected true, false or one expression`,
		"loop: {}" + do:                                   `2:23: a loop needs exactly one of while, until, times`,
		"loop: {times: 1, until: true}" + do:              `2:23: a loop needs exactly one of while, until, times`,
		"loop: 3" + do:                                    `2:23: expected a map, found "3"`,
		"loop: {times: 1.5}" + do:                         `2:31: times must be a whole number from 0 up, not 1.5`,
		"loop: {times: 100001}" + do:                      `2:31: the count of passes, 100001, is over the limit of 100000 (limits.items)`,
		"loop: {while: true, max: 100001}" + do:           `2:42: the count of passes, 100001, is over the limit of 100000 (limits.items)`,
		"loop: {while: true, max: 0}" + do:                `2:42: max must be at least 1, not "0"`,
		"loop: {times: 2}":                                "2:9: this needs steps under `do:`",
		"map: input.items" + do:                           `2:22: expected a list or an expression`,
		"map: [], concurrency: 0" + do:                    `2:39: concurrency must be at least 1, not "0"`,
		"map: [], concurrency: '3'" + do:                  `2:39: expected a whole number, found "3"; remove its quotes`,
		"map: [], tolerate: -1" + do:                      `2:36: tolerate must be at least 0, not "-1"`,
		"approval: {}":                                    "2:27: this needs text for `message:`",
		"approval: Go on":                                 `2:27: expected a map, found "Go on"`,
		"approval: {message: m, approvers: ['${{ 1 }}']}": `2:52: "${{ 1 }}" holds an expression, which is not allowed in approvers`,
		"wait: {match: {}}":                               "2:23: this needs text for `event:`",
		"sleep: 5":                                        `2:24: the duration 5 has no unit`,
		"sleep: -5s":                                      `2:24: the duration "-5s" is negative`,
		"sleep: null":                                     "2:24: this needs text for `sleep:`",
		"emit: {name: run.completed}":                     `2:30: only runmesh emits run.* events`,
		"emit: {name: 'a.*'}":                             `2:30: expected a name of letters, digits, _ and - with dots between`,
		"emit: paid":                                      `2:23: expected a map, found "paid"`,
		"log: {a: 1}":                                     `2:22: expected text, found a map`,
		"log: hi, level: warning":                         `2:33: unknown level "warning"; expected one of debug, info, warn, error`,
		"metadata: hi":                                    `2:27: expected a map, like {customer: acme}, found "hi"`,
		"workflow: ./other.yaml":                          `2:27: expected a workflow as NAME, NAME@VERSION or NAME@DIGEST`,
		"workflow: [a]":                                   `2:27: expected text, found a list`,
		"tool: null":                                      `2:23: this needs the name of the tool`,
		"tool: [a]":                                       `2:23: expected text, found a list`,
		"tool: nothing":                                   `2:23: unknown tool "nothing"; expected one of edit_file, read_file, run_code, write_file`,
		"agent: a, prompt: hi":                            "2:24: unknown agent \"a\"; define it under `agents:`",
		"run: ls, shell: ' '":                             `2:33: the shell is empty`,
		"run: ls, on_interrupt: again":                    `2:40: unknown on_interrupt "again"; expected one of retry, fail, ask`,
		"run: ls, retry: 3":                               `2:33: expected a map, found "3"`,
		"run: ls, retry: {backoff: fxed}":                 `2:43: unknown backoff "fxed"; did you mean "fixed"?`,
		"set: 1, output_schema: {type: text}":             `2:40: this is not a valid JSON Schema: at '/type'`,
		"set: 1, output_schema: {$ref: 'file:///a.json'}": `2:40: this is not a valid JSON Schema: it refers to "file:///a.json", and can refer to nothing outside itself`,
		"set: '${{ item }}'":                              `2:22: bad expression "item": unknown name "item"`,
		"map: '${{ item }}'" + do:                         `2:22: bad expression "item": unknown name "item"`,
		"loop: {times: '${{ pass.index }}'}" + do:         `2:31: bad expression "pass.index": unknown name "pass"`,
		"loop: {while: '${{ pass.last }}'}" + do:          `2:31: bad expression "pass.last": pass has no "last"`,
		"loop: {until: '${{ steps.b }}'}" + do:            `2:31: bad expression "steps.b": unknown step "b"`,
		"run: ls, retry: {if: '${{ error.cod == 1 }}'}":   `2:38: bad expression "error.cod == 1": error has no "cod"; did you mean "code"?`,
		"sequence: [{id: b, set: '${{ steps.a }}'}]":      `2:41: bad expression "steps.a": the step "a" cannot have finished here`,
		"parallel: [{id: b, set: 1}, {id: c, set: '${{ steps.b }}'}]": `2:58: bad expression "steps.b": the step "b" cannot have finished here`,
		"parallel: [{id: b, set: 1}, {id: c, set: 1, needs: [b]}]":    `2:68: the steps of parallel all start at once`,
	} {
		assertOneMistake(t, "steps: [{id: a, "+keys+"}]", want)
	}
}

func TestMistakesAmongStepsAndInTools(t *testing.T) {
	for source, want := range map[string]string{
		"steps: [{id: a, set: 1, needs: [a]}]":                                       `2:32: these steps wait for each other in a cycle: a needs a;`,
		"steps: [{id: a, set: 1, needs: [c]}, {id: b, set: 1}, {id: c, set: 1}]":     `2:32: these steps wait for each other in a cycle: a needs c needs b needs a;`,
		"steps: [{id: one, set: 1}, {id: b, set: 1, needs: [oen]}]":                  `2:52: unknown step "oen" in this list; did you mean "one"?`,
		"steps: [{id: a, set: 1}, {id: b, set: 1, needs: a}]":                        `2:49: expected a list of ids, like [a], found "a"`,
		"steps: [{id: a, set: 1}, {id: b, sequence: [{id: c, set: 1, needs: [a]}]}]": `2:69: unknown step "a" in this list`,
		"steps: [{id: a, set: 1}, {id: b, needs: [], set: '${{ steps.a }}'}]":        `2:50: bad expression "steps.a": the step "a" cannot have finished here`,
		"steps: [{id: a, sequence: [{id: b, set: 1}]}]\noutput: ${{ steps.b }}":      `3:9: bad expression "steps.b": unknown step "b"`,
		"steps: [{id: finally, set: 1}]\nfinally: [{id: a, set: 1}]":                 `2:14: the id "finally" would give this step the path of the handler`,
		"on_complete: [{id: a, set: '${{ error }}'}]\n" + oneStep:                    `2:28: bad expression "error": unknown name "error"`,
		"concurrency: {key: '${{ steps.s }}'}\n" + oneStep:                           `2:20: bad expression "steps.s": unknown`,
		"tools: {t: {}}":                                                        `2:9: the tool "t" needs exactly one of http, run, worker, workflow`,
		"tools: {t: ls}":                                                        `2:12: expected a map, found "ls"`,
		"tools: {run_code: {run: ls}}":                                          `2:9: "run_code" is the name of a built-in tool`,
		"tools: {t: {worker: Big Queue}}":                                       `2:21: the queue "Big Queue" must be`,
		"tools: {t: {run: 'echo ${{ 1 }}'}}":                                    `2:18: the script holds the expression`,
		"tools: {t: {http: {url: example.com}}}":                                `2:25: expected a url like https://example.com/path`,
		"tools: {t: {http: {url: 'http://a', method: gte}}}":                    `2:45: unknown method "gte"; did you mean "GET"?`,
		"tools: {t: {http: {url: 'http://a', headers: {A: \"1\\r\\nB: 2\"}}}}":  `2:47: the header "A" must have a plain name, and a value on one line`,
		"tools: {t: {http: {url: 'http://a', headers: {A: '${{ input.a }}'}}}}": `2:50: "${{ input.a }}" holds an expression, which is not allowed in a header`,
		"agents: {a: local/qwen}":                                               `2:13: expected a map, found "local/qwen"`,
		"uses: [Other]\n" + oneStep:                                             `2:8: expected a workflow as NAME, NAME@VERSION or NAME@DIGEST`,
		"uses: [" + strings.Repeat("a,", 65) + "]\n" + oneStep:                  `2:136: a workflow can use at most 64 others`,
	} {
		assertOneMistake(t, source, want)
	}
}

func TestAStepCanReadExactlyTheStepsThatItWaitsFor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		const count = 8
		source, before := "name: a\nsteps:\n", [count][count]bool{}
		reader, read := random.IntN(count), random.IntN(count)
		for i := range count {
			needs, written := []int{i - 1}[:min(i, 1)], ""
			if random.IntN(2) == 0 {
				needs = random.Perm(i)[:min(i, random.IntN(3))]
				written = "needs: " + strings.ReplaceAll(fmt.Sprint(needs), " ", ",") + ", "
			}
			for _, needed := range needs {
				for earlier := range count {
					before[i][earlier] = before[i][earlier] || before[needed][earlier] || earlier == needed
				}
			}
			if i == reader {
				written += fmt.Sprintf(`if: "${{ steps['%d'] }}", `, read)
			}
			source += fmt.Sprintf("- {id: %d, %sset: 1}\n", i, written)
		}
		_, err := workflow.Parse(source, limits, nil)
		assert.Equal(t, before[reader][read], err == nil, "%s%v", source, err)
	}
}

func TestUses(t *testing.T) {
	var library workflow.Library
	library = func(ref string) (*workflow.Workflow, error) {
		source, ok := map[string]string{
			"one": "name: one\ntools: {t: {worker: one}}\nagents: {a: {model: m, tools: [t], system: '${{ item }}'}}",
			"two": "name: two\ntools: {t: {worker: two}}",
		}[ref]
		if !ok {
			return nil, errors.New("it is not registered")
		}
		return workflow.Parse(source, limits, library)
	}
	const call = "\nsteps: [{id: s, tool: t}]"
	for source, queue := range map[string]string{"uses: [one]": "one", "uses: [one]\ntools: {t: {worker: own}}": "own"} {
		definition, err := workflow.Parse("name: a\n"+source+call, limits, library)
		require.NoError(t, err)
		assert.Equal(t, queue, definition.Steps[0].Action.(*workflow.Invoke).Tool.Queue)
	}
	for source, want := range map[string]string{
		"uses: [three]" + call:                                `2:8: cannot use "three": it is not registered`,
		"uses: [one, two]" + call:                             `2:13: "two" has the tool "t", and so has an earlier entry of uses; rename one of them`,
		"uses: [two]\nsteps: [{id: s, tool: u}]":              `3:23: unknown tool "u"; did you mean "t"?`,
		"uses: [one]\nsteps: [{id: s, agent: a, prompt: hi}]": `3:24: the agent "a", from uses, does not fit here: bad expression "item": unknown name "item"; expected one of input, steps, run`,
	} {
		_, err := workflow.Parse("name: a\n"+source, limits, library)
		assert.EqualError(t, err, want)
	}
	_, err := workflow.Parse("name: a\nuses: [three]"+call, limits, nil)
	assert.NoError(t, err, "with no library, names are taken on trust")
}
