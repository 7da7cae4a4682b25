package machine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// cast writes random workflows of agents. Every agent has `pay` behind a person, and the results of
// `vault` behind a hook that never lets them pass, so the checks need not know the workflow.
type cast struct {
	*rand.Rand
}

func (c cast) oneOf(choices ...string) string {
	return choices[c.IntN(len(choices))]
}

// maybe returns one of some entries of a mapping, or as often as not none.
func (c cast) maybe(choices ...string) string {
	if c.IntN(2) == 0 {
		return ""
	}
	return ", " + c.oneOf(choices...)
}

func (c cast) workflow() string {
	lines := []string{"name: random", "mcp: {git: {url: 'http://t.test/mcp'}}", "tools:"}
	for _, name := range []string{"look", "pay", "vault", "judge", "scrub", "plan"} {
		schema := map[string]string{"pay": "input_schema: {type: object, required: [n]}, "}[name]
		lines = append(lines, fmt.Sprintf("  %s: {%s%s}", name, schema, c.oneOf(
			"http: {url: 'http://t.test/"+name+"'}", "http: {url: 'http://t.test/"+name+"', method: GET}", "worker: q", "workflow: "+name,
		)))
	}
	lines = append(lines, "agents:", c.agent("top", "mid", "low"), c.agent("mid", "low"), c.agent("low"), "steps:")
	for i := range 1 + c.IntN(3) {
		lines = append(lines, "  - "+c.step(fmt.Sprint("s", i), 1))
	}
	if c.IntN(3) == 0 {
		lines = append(lines, "concurrency: {key: k, limit: 1}")
	}
	if c.IntN(6) == 0 {
		lines = append(lines, "timeout: 10m", "finally: ["+c.step("last", 0)+"]")
	}
	return strings.Join(lines, "\n")
}

func (c cast) agent(name string, below ...string) string {
	const ofVault, ofPay = `when: "${{ call.name == 'vault' }}", `, `when: "${{ call.name == 'pay' }}", `
	before := c.oneOf(
		`{when: "${{ call.args.n == 1 }}", then: deny}`, `{when: "${{ has(call.args.n) && call.args.n == 7 }}", then: change, with: {n: 8}}`,
		`{`+ofPay+`then: change, with: {m: 1}}`, `{`+ofPay+`then: change, with: {n: 2}}`, `{`+ofPay+`then: allow}`, `{tool: judge}`,
	)
	gate := c.oneOf(
		"require_approval: [pay]", "require_approval: [pay, ask_user], before_tool: ["+before+"]",
		"require_approval: [pay], before_tool: ["+before+", {tool: judge}]", "before_tool: [{"+ofPay+"then: ask}, "+before+"]",
	)
	guard := ofVault + c.oneOf("then: deny", "then: ask", "then: change, with: nothing", "tool: scrub", `then: change, with: "${{ int(call.result) }}"`)
	keys := fmt.Sprintf("model: m, max_turns: %d, tools: [look, pay, vault, ask_user%s], %s, after_tool: [{%s}%s]",
		1+c.IntN(5), c.maybe(`"git.*"`), gate, guard, c.maybe("{tool: judge}"))
	keys += c.maybe("system: Work.") + c.maybe("mailbox: {capacity: 1}")
	keys += c.maybe("stop: {tool: look}", "stop: {tokens: 900}", `stop: {when: "${{ turn.index > 2 }}"}`, "iterate: {max: 2}")
	keys += c.maybe("output: json", "output_schema: {type: object, required: [n]}")
	keys += c.maybe(fmt.Sprintf("context: {window: %d, keep_last: %d, strategy: %s}", 300+c.IntN(900), 1+c.IntN(3), c.oneOf("drop_oldest", "sliding", "summarize")))
	keys += c.maybe("prepare: {tool: plan}", `prepare: {system: "${{ toJSON(turn.tool_calls) }}", tools: "${{ turn.index == 1 ? ['look'] : ['*'] }}"}`,
		`prepare: {messages: "${{ turn.messages.filter(m, m.index != 3 || m.role == 'user') + [{'role': 'user', 'content': 'On.'}] }}"}`)
	if len(below) > 0 {
		keys += c.maybe("subagents: [" + strings.Join(below, ", ") + "]")
	}
	return fmt.Sprintf("  %s: {%s}", name, keys)
}

func (c cast) step(id string, depth int) string {
	keys := "agent: " + c.oneOf("top", "top", "mid", "low") + ", prompt: Go." + c.maybe("conversation: k", "conversation: l")
	if depth > 0 && c.IntN(3) == 0 {
		first, second := c.step(id+"a", depth-1), c.step(id+"b", depth-1)
		keys = c.oneOf("map: [1, 2], do: ["+first+"]", "parallel: ["+first+", "+second+"], strategy: "+c.oneOf("all", "race", "all_settled"))
	}
	if depth > 0 {
		keys += c.maybe("needs: []")
	}
	return "{id: " + id + ", " + keys + c.maybe("review: true", "timeout: 2m") + c.maybe("retry: {attempts: 2}") + c.maybe("continue_on_error: true") + "}"
}
