package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func mustParse(t *testing.T, source string) *workflow.Workflow {
	t.Helper()
	definition, err := workflow.Parse(source, limits, nil)
	require.NoError(t, err)
	return definition
}

// granted lists an agent's tools, and its grants as SERVER:PATTERNS.
func granted(agent *workflow.Agent) string {
	var names []string
	for _, tool := range agent.Tools {
		names = append(names, tool.Name)
	}
	for _, grant := range agent.Grants {
		names = append(names, grant.Server.Name+":"+strings.Join(grant.Patterns, ","))
	}
	return strings.Join(names, " ")
}

func TestAnAgentsKeysReachItsDefinition(t *testing.T) {
	definition := mustParse(t, read(t, "testdata/everything.yaml"))
	lead := definition.Agent("lead")
	assert.Equal(t, "count ask_user edit_file delegate report_status send_message read_messages disk:disk.read hub:hub.*", granted(lead))
	assert.Equal(t, []*workflow.Agent{definition.Agent("reader"), lead, definition.Agent("guest")}, lead.Subagents)
	assert.Equal(t, &workflow.Context{Window: 200000, Threshold: 0.85, Strategy: workflow.Summarize, KeepLast: 4, Model: "cheap"}, lead.Context)
	assert.Equal(t, []any{int32(10), 100, 0.5, true}, []any{lead.Iterations, lead.Mailbox, lead.BudgetShare, lead.JSONOutput})
	assert.True(t, lead.AfterTool[0].Tool.UsesSandbox)

	disk := lead.Grants[0].Server
	assert.Equal(t, []string{"npx", "server-filesystem", "/workspace"}, disk.Command)
	assert.Same(t, disk, disk.List.Server)
	steps := map[string]*workflow.Step{}
	for _, step := range definition.Steps {
		steps[step.ID] = step
	}
	assert.Equal(t, &workflow.Tool{Name: "disk.read", Server: disk, Remote: "read", OnInterrupt: workflow.Repeat}, steps["peek"].Action.(*workflow.Invoke).Tool)
	assert.Equal(t, []workflow.Loan{{Role: "b", Agent: "thinker"}, {Role: "a", Agent: "guest"}},
		steps["each"].Action.(*workflow.Map).Steps[0].Action.(*workflow.Invoke).Loans)
	assert.Nil(t, mustParse(t, "name: a\nsteps: [{id: a, set: 1, review: False}]").Steps[0].Review)
}

const someTools = "tools: {get_a: {run: ls}, get_b: {run: ls}, refund: {run: ls}}\nmcp: {git: {command: g}, github: {url: 'http://a'}}\n"

func TestWhatAPatternGrants(t *testing.T) {
	for patterns, want := range map[string]string{
		`"*"`:                 "get_a get_b refund git:* github:*",
		`get_b, "get_*"`:      "get_b get_a",
		`"git*"`:              "git:git* github:git*",
		`"git.*", git.a.b`:    "git:git.*,git.a.b",
		`"github.*_file"`:     "github:github.*_file",
		`"r*", read_file`:     "refund read_file",
		`"*.search", refund `: "refund git:*.search github:*.search",
	} {
		assert.Equal(t, want, granted(mustParse(t, "name: a\n"+someTools+"agents: {a: {model: m, tools: ["+patterns+"]}}").Agent("a")), patterns)
	}
}

// assertMarkedMistake is assertOneMistake for a source that has a ▶ where the mistake is.
func assertMarkedMistake(t *testing.T, source, want string) {
	t.Helper()
	before, after, _ := strings.Cut(source, "▶")
	lines := strings.Split(before, "\n")
	assertOneMistake(t, before+after, fmt.Sprintf("%d:%d: %s", len(lines)+1, len(lines[len(lines)-1])+1, want))
}

func TestMistakesInAnAgent(t *testing.T) {
	for keys, want := range map[string]string{
		`tools: [▶"put_*"]`:          `the pattern "put_*" matches no tool`,
		`tools: [▶"run_*"]`:          `the pattern "run_*" matches no tool`,
		`tools: [▶"githbu.*"]`:       `unknown MCP server "githbu"; did you mean "github"?`,
		`tools: [▶github]`:           `"github" is an MCP server; name one of its tools as github.TOOL`,
		`tools: [▶delegate]`:         "\"delegate\" cannot be named here; an agent gets it from `subagents:`",
		`tools: [▶save_result]`:      `unknown tool "save_result"`,
		`tools: [▶"${{ input.a }}"]`: `"${{ input.a }}" holds an expression`,

		`tools: ["*"], require_approval: [▶refnud]`:        `"refnud" is none of the agent's tools; did you mean "refund"?`,
		`tools: ["*"], require_approval: [▶run_code]`:      `"run_code" is none of the agent's tools`,
		`tools: ["git.*"], require_approval: [▶github.a]`:  `"github.a" is none of the agent's tools`,
		`tools: ["git.a*"], require_approval: [▶"git.b*"]`: `"git.b*" is none of the agent's tools`,
		`stop: {tool: ▶refund}`:                            `"refund" is none of the agent's tools`,
		`stop: {when: ▶"${{ turn.indx > 1 }}"}`:            `bad expression "turn.indx > 1": turn has no "indx"; did you mean "index"?`,

		`before_tool: [▶{when: true}]`:                          `the hook does nothing`,
		`before_tool: [{then: ▶alow}]`:                          `unknown then "alow"; did you mean "allow"?`,
		`before_tool: [{then: ▶change}]`:                        "a change needs `with:`",
		`after_tool: [{then: deny, ▶with: 1}]`:                  "only `then: change` takes `with:`",
		`after_tool: [{tool: refund, ▶then: deny}]`:             `the hook's tool gives the ruling`,
		`after_tool: [{tool: ▶ask_user}]`:                       `"ask_user" cannot be named here`,
		`after_tool: [{when: ▶"${{ call.arg }}", then: deny}]`:  `bad expression "call.arg": call has no "arg"; did you mean "args"?`,
		`after_tool: [{then: deny, reason: ▶"${{ steps.s }}"}]`: `bad expression "steps.s": the step "s" cannot have finished here`,
		`prepare: {▶models: m}`:                                 `unknown key "models"; did you mean "model"?`,
		`prepare: ▶{}`:                                          `this changes nothing`,
		`prepare: {system: ▶1}`:                                 `expected text, found "1"; put it in quotes`,
		`prepare: {tool: refund, ▶model: m}`:                    `the tool gives all the changes`,
		`tools: [get_a], prepare: {tools: [▶get_b]}`:            `"get_b" is none of the agent's tools`,
		`tools: [get_a], prepare: {tools: ▶get_a}`:              `expected a list of tools' names or an expression`,

		`system: ▶"${{ item }}"`:               `bad expression "item": unknown name "item"`,
		`system: ▶"${{ itme }}"`:               `bad expression "itme": unknown name "itme"; did you mean "item"?`,
		`output: ▶text, output_schema: {}`:     `an agent with an output_schema answers in JSON`,
		`context: ▶{keep_last: 2}`:             `the context has no window`,
		`context: {window: 9, threshold: ▶85}`: `expected a part that is over 0 and at most 1`,
		`context: {window: 9, model: ▶m}`:      `this model would write summaries`,
		`budget_share: ▶0`:                     `expected a part that is over 0 and at most 1`,
		`▶mailbox: `:                           "mailbox is empty; write `mailbox: {capacity: 100}`",
		`subagents: [▶b]`:                      `unknown agent "b"; did you mean "a"?`,
	} {
		assertMarkedMistake(t, someTools+"agents: {a: {model: m, "+keys+"}}\nsteps: [{id: s, agent: a, prompt: p}]", want)
	}
}

func TestMistakesAroundAgents(t *testing.T) {
	const step = "agents: {a: {model: m}}\nsteps: [{id: s, "
	for source, want := range map[string]string{
		step + `agent: a, prompt: p, ▶messages: [{role: user, content: c}]}]`: `the step has both prompt and messages`,
		step + `agent: a, messages: ▶[]}]`:                                    `this needs messages`,
		step + `agent: a, messages: [▶{role: user}]}]`:                        `a message needs a role and content`,
		step + `agent: a, messages: [{role: ▶system, content: c}]}]`:          `the role must be user or assistant`,
		step + `agent: a, messages: [{role: ▶assistant, content: c}]}]`:       `the last message must be the user's`,
		step + `agent: a, prompt: p, attachments: ▶a.pdf}]`:                   `expected a list of attachments or an expression`,
		step + `set: ▶"${{ review.count }}"}]`:                                `bad expression "review.count": unknown name "review"`,
		step + `set: 1, review: true, if: ▶"${{ review.data }}"}]`:            `bad expression "review.data": unknown name "review"`,
		step + `set: ▶"${{ output }}", review: true}]`:                        `bad expression "output": unknown name "output"`,
		step + `workflow: w, agents: {r: ▶b}}]`:                               `unknown agent "b"`,
		step + `workflow: ▶pattern-ruoter}]`:                                  `unknown pattern "pattern-ruoter"; did you mean "pattern-router"?`,
		step + `workflow: ▶pattern-router, agents: {r: a}}]`:                  `pattern-router must be lent an agent as "classifier"`,
		step + `workflow: ▶pattern-vote}]`:                                    `pattern-vote must be lent agents`,

		"agents: {a: {model: m, subagents: [b]}, b: {model: m, subagents: [a], system: ▶'${{ item }}'}}\nsteps: [{id: s, agent: a, prompt: p}]": `bad expression "item"`,
		"agents: {a: {model: m, stop: {when: '${{ input.x }}'}}}\nsteps: [{id: s, workflow: w, agents: {r: ▶a}}]":                               `the agent "a" cannot be lent`,
		"roles: [b]\nagents: {a: {model: m, subagents: [b]}}\nsteps: [{id: s, workflow: w, agents: {r: ▶a}}]":                                   `the agent "a" cannot be lent`,

		"roles: [▶a]\nagents: {a: {model: m}}":            "\"a\" is also under `agents:`",
		"tools: {▶computer: {run: ls}}":                   `"computer" is the name of a built-in tool`,
		"tools: {t: {run: ls, ▶sandbox: true}}":           "only a worker's tool takes `sandbox:`",
		"mcp: {▶s: {}}":                                   `the MCP server "s" needs exactly one of command, url`,
		"mcp: {s: {command: ▶npx -y server}}":             "the command is only the program's name",
		"mcp: {s: {url: 'http://a', ▶args: [x]}}":         `a server with a url takes no args`,
		"mcp: {s: {url: ▶localhost}}":                     `expected a url`,
		"mcp: {s: {command: a, args: [▶'${{ input }}']}}": `"${{ input }}" holds an expression`,
		someTools + "steps: [{id: s, tool: ▶'git.*'}]":    `this needs one tool of the server`,
	} {
		assertMarkedMistake(t, source, want)
	}
	_, err := workflow.Parse("name: pattern-mine\n"+oneStep, limits, nil)
	assert.ErrorContains(t, err, `1:7: names that start with "pattern-" are kept`)
}

func TestALentAgentReplacesTheChildsOwnEverywhere(t *testing.T) {
	lent := mustParse(t, "name: a\nagents: {expert: {model: lent, description: Knows all.}}").Agent("expert")
	child := mustParse(t, "name: b\nroles: [guest]\nagents: {lead: {model: m, subagents: [helper, guest, lead]}, helper: {model: own}}")
	_, err := child.Borrow(map[string]*workflow.Agent{"helper": lent})
	require.ErrorContains(t, err, `must be lent an agent as "guest"`)

	borrower, err := child.Borrow(map[string]*workflow.Agent{"helper": lent, "guest": lent})
	require.NoError(t, err)
	lead := borrower.Agent("lead")
	assert.Equal(t, "lent", lead.Subagents[0].Model)
	assert.Same(t, lead, lead.Subagents[2])
	assert.Contains(t, lead.Tools[0].Description, "- helper: Knows all.\n- guest: Knows all.")

	assert.Equal(t, "own", child.Agent("lead").Subagents[0].Model, "other runs share the definition")
	assert.NotContains(t, child.Agent("lead").Tools[0].Description, "Knows all.")
	assert.Equal(t, "expert", lent.Name)
}

func TestUsesBringsServersButNoRoles(t *testing.T) {
	library := func(ref string) (*workflow.Workflow, error) {
		return mustParse(t, map[string]string{"servers": "name: a\n" + someTools, "child": "name: a\nroles: [r]\n" + oneStep}[ref]), nil
	}
	definition, err := workflow.Parse("name: b\nuses: [servers]\nagents: {a: {model: m, tools: ['git.*']}}", limits, library)
	require.NoError(t, err)
	assert.Equal(t, "git:git.*", granted(definition.Agent("a")))
	_, err = workflow.Parse("name: b\nuses: [child]\n"+oneStep, limits, library)
	assert.ErrorContains(t, err, `cannot use "child", which has roles`)
}
