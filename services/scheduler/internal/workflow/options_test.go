package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func withOptions(options string) string {
	return "agents: {a: {model: m, tools: [run_code], options: {\n " + options + "}}}\nsteps: [{id: s, agent: a, prompt: Go.}]"
}

func TestThinkingIsASwitchAnEffortOrACount(t *testing.T) {
	check := checker(t)
	for text, want := range map[string]workflow.Thinking{"true": {Effort: "medium"}, "false": {Effort: "none"}, "xhigh": {Effort: "xhigh"}, "4096": {Tokens: 4096}} {
		source := "name: a\n" + withOptions("thinking: "+text)
		definition, err := workflow.Parse(source, limits, nil)
		require.NoError(t, err)
		assert.Equal(t, &want, definition.Agent(definition.AgentNames()[0]).Options.Thinking)
		assert.NoError(t, check(source))
	}
}

func TestMistakesInOptionsAndBudgets(t *testing.T) {
	for source, want := range map[string]string{
		withOptions("top_p: 1.5"):                            `3:9: top_p must be at most 1, not "1.5"`,
		withOptions("stop: END"):                             `3:8: expected a list, found "END"`,
		withOptions("stop: ['']"):                            `3:9: a stop text is empty`,
		withOptions("stop: ['${{ input }}']"):                `3:9: "${{ input }}" holds an expression`,
		withOptions("seed: 0.5"):                             `3:8: expected a whole number`,
		withOptions("thinking: hihg"):                        `3:12: thinking is true, false, a number of tokens or an effort, not "hihg"; did you mean "high"?`,
		withOptions("thinking: 0"):                           `3:12: thinking cannot take "0" tokens`,
		withOptions("thinking: 99999999999"):                 `3:12: thinking cannot take "99999999999" tokens`,
		withOptions("thinking: 500, max_output_tokens: 500"): `3:12: thinking counts toward max_output_tokens`,
		withOptions("tool_choice: runcode"):                  `3:15: tool_choice "runcode" is none of the agent's tools; did you mean "run_code"?`,

		"agents: {a: {model: m, options: {tool_choice: required}}}\n" + oneStep: `2:47: the agent has no tool that it could be required to call`,
		"agents: {a: {model: m, budget: {tokens: -1}}}\n" + oneStep:             `2:41: tokens must be at least 0`,
		"budget: {}\n" + oneStep:                            `2:9: a budget needs usd, tokens or both`,
		"budget: {usd: $5}\n" + oneStep:                     `2:15: expected a number, found "$5"`,
		"budget: {usd: .nan}\n" + oneStep:                   `2:15: `,
		"budget:\n" + oneStep:                               `2:1: the budget is empty`,
		"agents: {a: {model: m, budget: null}}\n" + oneStep: `2:24: the budget is empty`,
		"sandbox: {models: ['']}\n" + oneStep:               `2:20: a model's name is empty`,
		"sandbox: {models: ['${{ input }}']}\n" + oneStep:   `2:20: "${{ input }}" holds an expression`,
	} {
		assertOneMistake(t, source, want)
	}
}
