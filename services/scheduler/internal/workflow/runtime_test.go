package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func TestARuntimeRefusesWhatItCouldNotHonour(t *testing.T) {
	const start = "name: w\nmcp: {notes: {command: n}, é: {command: e}}\ntools: {own: {run: 'true'}}\nsteps: [{id: a, agent: a, prompt: Go.}]\nagents: {a: {model: m, "
	for keys, problem := range map[string]string{
		"runtime: claude-code, tools: [Read, 'G*', 'notes.*'], require_approval: [Bash, notes.add]": "",
		"runtime: ./mine, tools: [anything], require_approval: ['*', other]":                        "",
		"runtime: claude-code, require_approval: [bash]":                                            `did you mean "Bash"?`,
		"runtime: claude-code, tools: ['Bash(git *)']":                                              "claude-code has no tool",
		"runtime: codex, require_approval: [Bash]":                                                  "exec_command",
		"runtime: codex, require_approval: [notes.add]":                                             "none of the agent's tools",
		"runtime: codex, tools: ['é.*']":                                                            "would rename the MCP server",
		"runtime: codex, tools: [own]":                                                              "cannot call",
		"runtime: codex, options: {seed: 1}":                                                        "a loop of its own",
		"runtime: claude":                                                                           `did you mean "claude-code"?`,
		"runtime: Codex":                                                                            `did you mean "codex"?`,
		"runtime: ''":                                                                               "runtime is empty",
		"preset: review":                                                                            "is for an agent that has a runtime",
	} {
		if _, err := workflow.Parse(start+keys+"}}", limits, nil); problem == "" {
			assert.NoError(t, err, keys)
		} else {
			assert.ErrorContains(t, err, problem, keys)
		}
	}
}
