package workflow_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var update = flag.Bool("update", false, "rewrite schema/workflow.schema.json")

const repository = "../../../.."

func TestTheCommittedSchemaIsFresh(t *testing.T) {
	path := filepath.Join(repository, "schema", "workflow.schema.json")
	var fresh bytes.Buffer
	require.NoError(t, json.Indent(&fresh, []byte(workflow.JSONSchema()+"\n"), "", "  "))
	if *update {
		require.NoError(t, os.WriteFile(path, fresh.Bytes(), 0o644))
	}
	assert.Equal(t, fresh.String(), read(t, path), "run: go test ./services/scheduler/internal/workflow -update")
}

func TestEveryKeyIsDescribed(t *testing.T) {
	assert.Empty(t, regexp.MustCompile(`"[^"]*":\{"description":""`).FindAllString(workflow.JSONSchema(), -1), "give these a doc tag")
	assert.NotContains(t, workflow.JSONSchema(), `"properties":{}`, "a *yamldoc.Node needs an is tag")
}

func TestTheSchemaAllowsEveryExample(t *testing.T) {
	paths, isWorkflow := []string{"testdata/everything.yaml"}, regexp.MustCompile(`(?m)^name:`)
	require.NoError(t, filepath.WalkDir(filepath.Join(repository, "examples"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" && isWorkflow.MatchString(read(t, path)) {
			paths = append(paths, path)
		}
		return err
	}))
	require.Greater(t, len(paths), 1)
	check := checker(t)
	for _, path := range paths {
		_, err := workflow.Parse(read(t, path), limits, nil)
		assert.NoError(t, err, path)
		assert.NoError(t, check(read(t, path)), path)
	}
}

func TestTheSchemaRefusesWhatTheParserDoes(t *testing.T) {
	check := checker(t)
	require.NoError(t, check("name: a\n"+oneStep))
	for _, source := range []string{
		"steps: [{id: a}]",
		"steps: [{set: 1}]",
		"steps: [{id: a.b, set: 1}]",
		"steps: [{id: a, set: 1, run: ls}]",
		"steps: [{id: a, set: 1, prompt: hi}]",
		"steps: [{id: a, set: 1, if: maybe}]",
		"steps: [{id: a, set: 1, retry: {attempts: 0}}]",
		"steps: [{id: a, sleep: 5}]",
		"steps: [{id: a, log: hi, level: loud}]",
		"steps: [{id: a, map: [1]}]",
		"steps: [{id: a, approval: {}}]",
		"steps: [{id: a, loop: {times: 1, while: true}, do: [{id: b, set: 1}]}]",
		"steps: [{id: a, sequence: [{id: b, rnu: ls}]}]",
		"tools: {t: {run: ls, worker: q}}",
		"agents: {a: {}}",
		"agents: {a: {model: m, budget_share: 0}}",
		"agents: {a: {model: m, context: {}}}",
		"agents: {a: {model: m, before_tool: [{when: true}]}}",
		"agents: {a: {model: m}}\nsteps: [{id: s, agent: a}]",
		"agents: {a: {model: m}}\nsteps: [{id: s, agent: a, messages: [{role: system, content: x}]}]",
		"mcp: {s: {command: a, url: 'http://a'}}",
		"triggers: [{}]\n" + oneStep,
		"outptu: 1\n" + oneStep,
	} {
		_, err := workflow.Parse("name: a\n"+source, limits, nil)
		assert.Error(t, err, source)
		assert.Error(t, check("name: a\n"+source), source)
	}
}

// checker returns a function that checks a workflow file against the schema.
func checker(t *testing.T) func(source string) error {
	compiled, err := schema.Compile(workflow.JSONSchema())
	require.NoError(t, err)
	return func(source string) error {
		root := yamldoc.Parse(source, yamldoc.Limits{Depth: limits.WorkflowNesting, Expanded: limits.WorkflowExpanded}, &yamldoc.Problems{})
		require.NotNil(t, root, source)
		return compiled.Check(root.JSON())
	}
}

func read(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
