package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// numbered repeats a format that takes one number.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// doubling returns steps of which each holds the one before it twice.
func doubling(levels int, first string) string {
	source := "steps:\n- {id: s0, sequence: &l0 [" + first + "]}\n"
	for i := 1; i <= levels; i++ {
		source += fmt.Sprintf("- {id: s%d, sequence: &l%[1]d [{id: a, sequence: *l%d}, {id: b, sequence: *l%[2]d}]}\n", i, i-1)
	}
	return source
}

func TestASmallFileCannotAskForUnboundedWork(t *testing.T) {
	small := limits
	small.WorkflowExpanded = 128 * units.KiB
	for name, source := range map[string]string{
		"text":        doubling(12, "{id: a, set: "+strings.Repeat("x", 1000)+"}"),
		"steps":       doubling(9, "{id: a, set: 1}, {id: b, set: 1}"),
		"expressions": doubling(6, "{id: a, set: '"+strings.Repeat("${{1}}", 20)+"'}"),
		"system":      "agents: {a: {model: m, system: '${{ 1 }}" + strings.Repeat("x", 2000) + "'}}\nsteps:\n" + numbered(100, "- {id: s%d, agent: a, prompt: p}\n"),
		"patterns":    "tools:\n" + numbered(400, "  t%d: {run: ls}\n") + "agents:\n" + numbered(400, "  a%d: {model: m, tools: ['*']}\n"),
		"teams": "agents:\n  a: {model: m, subagents: [" + numbered(300, "a%d,") + "]}\n" + numbered(300, "  a%d: {model: m}\n") +
			"steps:\n" + numbered(300, "- {id: s%d, agent: a, prompt: p}\n"),
		"retry":   "retry: {if: '${{ " + strings.Repeat("true && ", 50) + "true }}'}\nsteps:\n" + numbered(100, "- {id: s%d, run: ls}\n"),
		"schemas": "input_schema: &s {allOf: [" + strings.Repeat("{},", 100) + "]}\nsteps:\n" + numbered(20, "- {id: s%d, set: 1, output_schema: {not: *s}}\n"),
	} {
		_, err := workflow.Parse("name: a\n"+source, small, nil)
		require.ErrorContains(t, err, "limit of 128 KiB (limits.workflow_expanded)", name)
		assert.NotContains(t, err.Error(), "\n", name)
	}
}

func TestDeepNestingIsRefusedByName(t *testing.T) {
	for _, depth := range []int{40, 40_000} {
		_, err := workflow.Parse("name: a\noutput: "+strings.Repeat("[", depth)+strings.Repeat("]", depth), limits, nil)
		assert.ErrorContains(t, err, "limit of 32 levels (limits.workflow_nesting)")
	}
}

func TestAReportIsShortAndSafeToPrint(t *testing.T) {
	_, err := workflow.Parse("name: a\nsteps:\n- {id: \"\\e[2J\\n\", set: 1, needs: ["+numbered(5000, "unknown%d,")+"]}", limits, nil)
	require.Error(t, err)
	assert.Equal(t, 100, strings.Count(err.Error(), "\n")+1)
	assert.NotContains(t, err.Error(), "\x1b")
}

func FuzzParse(f *testing.F) {
	everything := read(f, "testdata/everything.yaml")
	f.Add(everything)
	for line := range strings.Lines(everything) {
		if step, ok := strings.CutPrefix(strings.TrimSpace(line), "- {id"); ok {
			f.Add("name: a\nsteps:\n- {id" + step)
		}
	}
	f.Add("name: a\nagents: {a: {model: m, tools: [run_code]}}\nsteps:\n  - {id: a, agent: a, prompt: \"${{ input.x }}\"}\n  - id: b\n    run: |\n      ls\n    env: &e {A: 1}\noutput: {<<: *e}\n")
	f.Add(`{"name": "a", "steps": [{"id": "a", "set": [1e3, null, "${{ {'a': 1} }}"]}]}`)
	f.Fuzz(func(t *testing.T, source string) {
		definition, err := workflow.Parse(source, limits, nil)
		if err == nil {
			assert.NotEmpty(t, definition.Name)
			return
		}
		for line := range strings.Lines(err.Error()) {
			assert.Regexp(t, `^[1-9]\d*:[1-9]\d*: `, line)
		}
	})
}
