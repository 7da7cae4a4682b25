package clienttest

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/workflow"
)

func TestTheBuilderReachesEveryKeyOfTheSchema(t *testing.T) {
	c := connect(t)
	register(t, c, workflow.Definition{Name: "other", Steps: set("a", 1)})
	text, err := os.ReadFile("../../../../schema/workflow.schema.json")
	require.NoError(t, err)
	var schema fileSchema
	require.NoError(t, json.Unmarshal(text, &schema))

	used := map[*fileSchema]bool{}
	for _, definition := range []workflow.Definition{everything(), theRest} {
		var file any
		require.NoError(t, json.Unmarshal([]byte(register(t, c, definition)), &file))
		schema.mark(&schema, file, used)
	}
	missing := schema.unused("", used)
	for name, definition := range schema.Definitions {
		missing = append(missing, definition.unused(name, used)...)
	}
	assert.Greater(t, len(used), 200)
	assert.Empty(t, missing, "give each of these keys a field in pkg/workflow, and set it in this file")
}

// fileSchema has the parts of a JSON Schema that lead to keys.
type fileSchema struct {
	Ref                     string `json:"$ref"`
	Properties, Definitions map[string]*fileSchema
	Items                   *fileSchema
	AdditionalProperties    *fileSchema
	AllOf, AnyOf, OneOf     []*fileSchema
	Required                []string
}

func (s *fileSchema) UnmarshalJSON(text []byte) error {
	type fields fileSchema
	if text[0] != '{' {
		return nil
	}
	return json.Unmarshal(text, (*fields)(s))
}

// mark notes the schema of each key that a value has.
func (s *fileSchema) mark(root *fileSchema, value any, used map[*fileSchema]bool) {
	object, _ := value.(map[string]any)
	if s == nil || slices.ContainsFunc(s.Required, func(key string) bool { _, has := object[key]; return !has }) {
		return
	}
	for _, part := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf) {
		part.mark(root, value, used)
	}
	root.Definitions[strings.TrimPrefix(s.Ref, "#/definitions/")].mark(root, value, used)
	list, _ := value.([]any)
	for _, item := range list {
		s.Items.mark(root, item, used)
	}
	for key, member := range object {
		if known := s.Properties[key]; known != nil {
			used[known] = true
			known.mark(root, member, used)
		} else {
			s.AdditionalProperties.mark(root, member, used)
		}
	}
}

// unused leaves out the keys that each kind of step only repeats from `step`.
func (s *fileSchema) unused(path string, used map[*fileSchema]bool) (keys []string) {
	if s == nil {
		return nil
	}
	for key, member := range s.Properties {
		if !used[member] && !strings.HasPrefix(member.Ref, "#/definitions/step/") {
			keys = append(keys, path+"."+key)
		}
		keys = append(keys, member.unused(path+"."+key, used)...)
	}
	for _, part := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*fileSchema{s.Items, s.AdditionalProperties}) {
		keys = append(keys, part.unused(path, used)...)
	}
	return keys
}

var (
	anyObject = map[string]string{"type": "object"}
	variables = map[string]string{"A": "1"}
	headers   = map[string]string{"Authorization": "Bearer $KEY"}
	budget    = &workflow.Budget{USD: new(2.5), Tokens: new(100_000)}
	messages  = []workflow.Message{{Role: "user", Content: "Hello."}}

	// theRest has the keys that cannot stand beside those of everything.
	theRest = workflow.Definition{
		Name: "rest", Sandbox: workflow.Sandbox{Image: "example.test/base", Checkpoints: new(false), Network: &workflow.Network{}}, Steps: set("a", nil),
	}
)

func everything() workflow.Definition {
	return workflow.Definition{
		EditorSchema: "workflow.schema.json", Name: "everything", Version: "1.10", Description: "Has every key.",
		InputSchema: anyObject, OutputSchema: anyObject, Timeout: 7 * 24 * time.Hour, Budget: budget,
		Retry:       &workflow.Retry{Attempts: 3, Backoff: "linear", Delay: new(time.Second), MaxDelay: time.Minute, When: "error.code != 'timeout'"},
		Concurrency: &workflow.Concurrency{Key: workflow.Expr("input.customer"), Limit: 2},
		Triggers: []workflow.Trigger{
			{Cron: "30 2 29 2 *", Timezone: "Europe/Berlin", Overlap: "allow", Input: struct{}{}},
			{Webhook: workflow.Webhook{Signature: "github", Secret: "HOOK"}, When: "input.action == 'labeled'"},
		},
		Redact: workflow.Redact{Keys: []string{"email"}, KeyPatterns: []string{"^card"}, Paths: []string{"input.name"}, Events: []string{"log.*"}},
		Sandbox: workflow.Sandbox{
			Provider: "native", Env: variables, Models: []string{"local/*"}, Memory: "512MiB", Disk: "1GiB", PIDs: 100, CPUs: 0.5,
			From: "other", Snapshot: true, ParkAfter: new(time.Minute), Desktop: true, Placeholders: map[string]string{"KEY": "none"}, Secrets: []string{"OTHER"},
			Network: &workflow.Network{
				Allow:        map[string]workflow.Host{"*.example.test": {}, "example.test": {Headers: headers}},
				AllowSubnets: []string{"192.0.2.0/24"}, DenySubnets: []string{"192.0.2.1"},
			},
		},
		Uses: []string{"other"}, Roles: []string{"guest"}, Agents: everyAgent(),
		Tools: map[string]workflow.ToolDefinition{
			"fetch": {
				Description: "Fetches.", InputSchema: anyObject, OutputSchema: anyObject, OnInterrupt: "retry", Identity: true,
				HTTP: workflow.HTTP{URL: "https://example.test/pages", Method: "GET", Headers: headers},
			},
			"count":   {Run: "wc -c"},
			"add_fee": {Worker: "fees", Handler: addFee, Sandbox: true},
			"nested":  {Workflow: "other"},
		},
		MCP: map[string]workflow.MCPServer{
			"disk": {Command: "files", Args: []string{"/workspace"}, Env: variables, OnInterrupt: "retry"},
			"hub":  {URL: "https://example.test/mcp", Headers: headers},
		},
		Steps: everyStep(), OnComplete: set("done", 1), OnError: set("why", workflow.Expr("error")), Finally: set("last", 1), Output: struct{}{},
	}
}

func everyAgent() map[string]workflow.AgentDefinition {
	hooks := []workflow.Hook{{When: "call.name == 'count'", Then: "change", With: struct{}{}}, {Then: "deny", Reason: "No."}, {Tool: "count"}}
	return map[string]workflow.AgentDefinition{
		"lead": {
			Description: "Leads.", Model: "openai/a", System: "Be brief.", Tools: []string{"count"}, RequireApproval: []string{"count"},
			BeforeTool: hooks, AfterTool: hooks, ToolTimeout: time.Minute, MaxTurns: 3, Budget: budget, BudgetShare: 0.5,
			Options: workflow.ModelOptions{
				MaxOutputTokens: 1000, Temperature: new(0.0), TopP: new(0.9), Stop: []string{"END"}, Seed: new(0), Thinking: "high",
				ToolChoice: "count", ParallelToolCalls: new(false), Cache: new(false),
			},
			Stop:    workflow.Stop{Tool: "count", When: "turn.index > 3", Tokens: 5000},
			Prepare: workflow.Prepare{Model: "openai/b", System: "Be briefer.", Tools: []string{"count"}, Messages: messages},
			Context: workflow.Context{Window: 200_000, Threshold: 0.5, Strategy: "summarize", KeepLast: 2, Model: "openai/c"},
			Output:  "json", OutputSchema: workflow.SchemaOf[amount](), Iterate: &workflow.Iterate{Max: 2},
			Subagents: []string{"helper"}, Mailbox: &workflow.Mailbox{Capacity: 5},
			Scopes: []string{"tools:*:invoke", "models:*:call"}, DelegateScopes: []string{"models:*:call"},
		},
		"helper": {
			Model: "openai/a", Prepare: workflow.Prepare{Tool: "count"},
			Boundary: workflow.Boundary{Network: new(false), Delegation: new(false), Providers: []string{"openai"}},
		},
		"coder": {Model: "openai/a", Runtime: "codex", Mode: "analyze", Preset: "review", Cwd: "/workspace/app"},
	}
}

func everyStep() []workflow.Step {
	return []workflow.Step{
		{
			ID: "run", Do: workflow.Run{Script: "cat", Env: variables, Stdin: "text", Cwd: "/tmp", Shell: "bash -eu"},
			DependsOn: []string{}, When: "true", Retry: &workflow.Retry{Attempts: 2}, Timeout: time.Minute, ContinueOnError: true,
			OnInterrupt: "fail", OutputSchema: anyObject, Review: "output.stdout != ''", Sandbox: "own", Label: "First", Group: "Start",
		},
		{ID: "tool", Do: workflow.Tool{Name: "fetch", With: variables}},
		{ID: "prompt", Do: workflow.Agent{Name: "coder", Prompt: "Look."}},
		{ID: "chat", Do: workflow.Agent{Name: "lead", Messages: messages, Attachments: workflow.Expr("run.attachments"), Conversation: "one"}},
		{ID: "code", Do: workflow.Code{Language: "python", Bundle: "pass", With: 1}},
		{ID: "child", Do: workflow.Workflow{Ref: "other", With: 1, Agents: map[string]string{"checker": "guest"}}},
		{ID: "sequence", Do: workflow.Sequence{Steps: set("a", 1)}},
		{ID: "parallel", Do: workflow.Parallel{Steps: set("a", 1), Strategy: "all_settled"}},
		{ID: "branch", Do: workflow.Branch{Cases: []workflow.Case{{When: "true", Steps: set("a", 1)}}}},
		{ID: "while", Do: workflow.Loop{While: "true", Max: 2, Delay: time.Second, Steps: set("a", 1)}},
		{ID: "until", Do: workflow.Loop{Until: "true", Steps: set("a", 1)}},
		{ID: "times", Do: workflow.Loop{Times: 2, Steps: set("a", 1)}},
		{ID: "map", Do: workflow.Map{Over: workflow.Expr("input.items"), Concurrency: 2, Tolerate: 1, Steps: set("a", 1)}},
		{ID: "approval", Do: workflow.Approval{Message: "Sure?", Payload: 1, Approvers: []string{"ops"}}},
		{ID: "wait", Do: workflow.Wait{Event: "paid", Match: variables}},
		{ID: "sleep", Do: workflow.Sleep{Expr: workflow.Expr("input.pause")}},
		{ID: "emit", Do: workflow.Emit{Name: "paid", Payload: 1}},
		{ID: "log", Do: workflow.Log{Text: "Hello.", Level: "debug"}},
		{ID: "metadata", Do: workflow.Metadata{Values: variables}},
		{ID: "fail", Do: workflow.Fail{Message: "No."}},
	}
}
