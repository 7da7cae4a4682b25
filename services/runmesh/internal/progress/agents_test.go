package progress

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// inStep puts each line of a transcript in the step "ask", with the agent that its first word names.
func inStep(transcript string) string {
	whole := `run_id: "run_1" workflow: "w" run_started {}` + "\n" + `step: "ask" step_started {kind: "agent"}` + "\n"
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		agent, rest, _ := strings.Cut(line, " ")
		whole += `step: "ask" agent: "` + agent + `" ` + rest
	}
	return whole + "\n" + `step: "ask" step_completed {}` + "\nrun_completed {}"
}

func piped(t *testing.T, transcript string) string {
	var out strings.Builder
	view := New(terminal.NewWriter(&out), false)
	for _, event := range events(t, transcript) {
		view.Show(event)
	}
	view.Close()
	return out.String()
}

var delegation = inStep(`
ask agent_spawned {name: "lead" model: "m/x"}
ask agent_turn_started {}
ask call {id: "d0"} tool_started {name: "delegate" arguments {text: '{"agent":"scout"}'}}
ask/scout[0] agent_spawned {name: "scout" model: "m/y" parent: "ask" call_id: "d0"}
ask/scout[0] agent_message {message {role: ROLE_USER parts {text: "Go north."}}}
ask/scout[0] agent_turn_started {}
ask/scout[0] call {id: "m0"} model_started {}
ask call {id: "d1"} tool_started {name: "delegate" arguments {text: '{"agent":"scout"}'}}
ask/scout[1] agent_spawned {name: "scout" model: "m/y" parent: "ask" call_id: "d1"}
ask/scout[1] agent_message {message {role: ROLE_USER parts {text: "Go south."}}}
ask/scout[1] agent_turn_started {}
ask/scout[1] call {id: "m1"} model_started {}
ask/scout[0] call {id: "m0"} delta_text {text: "Ice"}
ask/scout[1] call {id: "m1"} delta_text {text: "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n13\n14\nSand"}
ask/scout[0] call {id: "m0"} model_completed {usage {input_tokens: 7 output_tokens: 1}}
ask/scout[0] agent_message {message {role: ROLE_ASSISTANT parts {text: "Ice."}}}
ask/scout[0] agent_mail_sent {to: "lead" kind: "text" body {text: '"cold\\u001b[2J"'}}
ask/scout[0] agent_turn_ended {}
ask/scout[0] agent_settled {stop_reason: "text"}
ask call {id: "d0"} tool_completed {name: "delegate" outcome: OUTCOME_SUCCEEDED result {text: '{"text":"Ice."}'}}
ask/scout[1] call {id: "m1"} delta_reset {}
ask/scout[1] call {id: "m1"} model_failed {error {message: "down"}}
ask/scout[1] agent_turn_ended {cut_short: true}
ask/scout[1] agent_settled {stop_reason: "error"}
ask call {id: "d1"} tool_failed {name: "delegate" error {message: "the agent scout failed: down"}}
ask agent_turn_ended {}
ask agent_settled {stop_reason: "text"}
`)

func TestSubagentsNestBelowTheirCalls(t *testing.T) {
	frames := play(t, delegation, 71, 18)
	assert.Regexp(t, `(?s)Ice\n.*Sand\n`, frames[15], "a long answer leaves room for the one beside it")
	assert.Equal(t, `w  run_1

✓ ask  lead on m/x                          7 tokens in, 1 out · 28.0s
  └ turn 1                                  7 tokens in, 1 out · 24.0s
    ✓ delegate  scout on m/y                7 tokens in, 1 out · 17.0s
      └ turn 1                              7 tokens in, 1 out · 12.0s
        task: Go north.
        Ice.
        mail to lead (text): cold␛[2J
    ✗ delegate  scout on m/y                                     17.0s
      └ turn 1                                                   11.0s
        task: Go south.
      the agent scout failed: down

✓ completed                                 7 tokens in, 1 out · 30.0s
`, frames[len(frames)-1])
	assert.Contains(t, piped(t, delegation), `[ask/scout[1]] turn 1 · task: Go south.
[ask/scout[0]] > Ice.
[ask/scout[0]] mail to lead (text): cold␛[2J
[ask] delegate ended in 0ms
[ask] delegate: the agent scout failed: down
`)
}

var errands = inStep(`
ask slot_requested {key: "k" agent: "lead"}
ask slot_granted {key: "k" agent: "lead"}
ask agent_recalled {key: "k" messages {} messages {}}
ask agent_spawned {name: "lead" model: "m/x"}
ask agent_message {message {role: ROLE_ASSISTANT parts {text: "UNSEEN history"}}}
ask agent_turn_started {}
ask call {id: "l"} tool_started {name: "fs" purpose: "list"}
ask call {id: "l"} delta_stdout {data: "UNSEEN\n"}
ask call {id: "l"} tool_completed {name: "fs" outcome: OUTCOME_SUCCEEDED result {text: '"UNSEEN catalog"'}}
ask agent_prepared {model: "m/z" narrowed: true}
ask call {id: "s"} model_started {summarizes: 12}
ask call {id: "s"} delta_text {text: "UNSEEN summary"}
ask call {id: "s"} model_completed {}
ask agent_compacted {strategy: "summarize" tokens_before: 9000 tokens_after: 800}
ask call {id: "m"} model_started {}
ask call {id: "m"} model_completed {}
ask agent_message {message {role: ROLE_ASSISTANT parts {text: "Paying."}}}
ask call {id: "p"} tool_hooked {name: "pay" phase: "before_tool" action: "ask" reason: "large"}
ask call {id: "p"} approval_requested {kind: "tool" tool: "pay" payload {text: '{"n":9}'}}
ask agent_steered {principal: "ops" text: "Careful\x1b[2J"}
ask call {id: "p"} approval_resolved {decision: DECISION_APPROVED approver: "ops" data {text: '{"n":5}'}}
ask call {id: "p"} tool_started {name: "pay" arguments {text: '{"n":5}'}}
ask call {id: "p"} tool_completed {name: "pay" outcome: OUTCOME_SUCCEEDED result {text: '"paid"'}}
ask call {id: "h"} tool_started {name: "scrub" purpose: "after_tool"}
ask call {id: "h"} tool_failed {name: "scrub" error {message: "timed out"}}
ask call {id: "p"} tool_hooked {name: "pay" phase: "after_tool" action: "deny" error: "timed out"}
ask agent_turn_ended {}
ask agent_iteration {report {text: '{"summary":"Paid.","exit_signal":"done"}'}}
ask agent_message {message {role: ROLE_USER parts {text: "It is not JSON.\nAnswer again."}}}
ask agent_turn_started {index: 1 reason: "repair"}
ask call {id: "s2"} model_started {summarizes: 1}
ask call {id: "s2"} model_failed {error {message: "down"}}
ask agent_turn_ended {}
ask agent_settled {stop_reason: "done"}
`)

func TestErrandsAndGatesAreNoAnswers(t *testing.T) {
	frames := play(t, errands, 71, 60)
	assert.Contains(t, frames[2], "○ ask  waiting for its turn in the conversation k")
	assert.Contains(t, frames[20], "○ pay  waiting for approval")
	assert.NotContains(t, strings.Join(frames, ""), "UNSEEN")
	assert.Equal(t, `w  run_1

✓ ask  lead on m/x                                               35.0s
  ├ continues the conversation k after 2 messages
  ├ turn 1                                                       21.0s
  │ ✓ list the tools of fs                                        2.0s
  │ ✓ summarize 12 messages                                       2.0s
  │ prepared with the model m/z; no tools
  │ context compacted (summarize) from about 9,000 tokens to 800
  │ Paying.
  │ ✓ pay  {"n":5}                                                5.0s
  │   a hook referred the call to a person: large
  │   approved by ops with {"n":5}
  │   a hook failed, which denies the result: timed out
  │   ▏ paid
  │ ✗ consult scrub (after_tool)                                  1.0s
  │   timed out
  ├ steered by ops: Careful␛[2J
  ├ round 1 ended (done): Paid.
  └ turn 2  repair                                                3.0s
    ✗ summarize 1 message                                         1.0s
      down
    It is not JSON.

✓ completed                                                      37.0s
`, frames[len(frames)-1])
	assert.Equal(t, `run run_1 of w started
[ask] started (agent)
[ask] waiting for its turn in the conversation k
[ask] continues the conversation k after 2 messages
[ask] agent lead on m/x
[ask] turn 1
[ask] list the tools of fs
[ask] prepared with the model m/z; no tools
[ask] summarize 12 messages
[ask] context compacted (summarize) from about 9,000 tokens to 800
[ask] > Paying.
[ask] pay · a hook referred the call to a person: large
[ask] pay · waiting for approval
[ask] steered by ops: Careful␛[2J
[ask] pay · approved by ops with {"n":5}
[ask] pay {"n":5}
[ask] | paid
[ask] pay ended in 0ms
[ask] consult scrub (after_tool)
[ask] consult scrub (after_tool): timed out
[ask] pay · a hook failed, which denies the result: timed out
[ask] round 1 ended (done): Paid.
[ask] turn 2 · repair · It is not JSON.
[ask] summarize 1 message
[ask] summarize 1 message: down
[ask] completed in 0ms
run completed in 0ms
`, piped(t, errands))
}
