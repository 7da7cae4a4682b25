package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// coding has a text whose last piece comes after the text itself, and one that came in no pieces.
var coding = inStep(`
ask agent_spawned {name: "coder" model: "m/x"}
ask agent_turn_started {}
ask call {id: "r"} sandbox_command_started {}
ask call {id: "r"} delta_thinking {text: "Hm."}
ask remark: 1 agent_message {message {role: ROLE_ASSISTANT parts {thinking {text: "Hm."}}}}
ask call {id: "r"} delta_text {text: "I will "}
ask remark: 2 agent_message {message {role: ROLE_ASSISTANT parts {text: "I will look."}}}
ask call {id: "r"} delta_text {text: "look." offset: 7}
ask remark: 3 call {id: "b"} tool_started {name: "Bash" arguments {text: '{"command":"make test"}'}}
ask remark: 4 call {id: "m"} model_started {}
ask remark: 4 call {id: "m"} model_completed {usage {input_tokens: 7 output_tokens: 1}}
ask remark: 5 call {id: "b"} tool_completed {name: "Bash" outcome: OUTCOME_TOOL_ERROR result {text: '"1 failed"'}}
ask call {id: "r"} delta_text {text: "One fa" offset: 12}
ask remark: 6 agent_message {message {role: ROLE_ASSISTANT parts {text: "One fails."}}}
ask remark: 7 call {id: "p"} tool_started {name: "apply_patch" arguments {text: '{"changes":[{"path":"a.js"},{"path":"b.js"}]}'}}
ask remark: 8 call {id: "p"} tool_completed {name: "apply_patch" outcome: OUTCOME_SUCCEEDED result {text: '"completed"'}}
ask remark: 9 agent_message {message {role: ROLE_ASSISTANT parts {text: "Mended."}}}
ask call {id: "r"} sandbox_command_completed {}
ask agent_turn_ended {}
ask agent_settled {stop_reason: "text"}
`)

func TestARuntimesTextsStandBetweenItsCalls(t *testing.T) {
	frames := play(t, coding, 71, 24)
	assert.Contains(t, frames[5], "turn 1  thinking")
	assert.Contains(t, frames[7], "\n    I will\n")
	assert.Contains(t, frames[14], "tool error\n    One fa\n")
	assert.Equal(t, `w  run_1

✓ ask  coder on m/x                         7 tokens in, 1 out · 21.0s
  └ turn 1                                  7 tokens in, 1 out · 17.0s
    I will look.
    ✗ Bash                                                        3.0s
      $ make test
      ▏ 1 failed
      tool error
    One fails.
    ✓ apply_patch  a.js, b.js                                     1.0s
      ▏ completed
    Mended.

✓ completed                                 7 tokens in, 1 out · 23.0s
`, frames[len(frames)-1])
	assert.Regexp(t, `turn 1
\[ask\] > I will look.
\[ask\] Bash
\[ask\] \$ make test
\[ask\] \| 1 failed
\[ask\] Bash ended in .*tool error
\[ask\] > One fails.
(?s:.*)> Mended.
\[ask\] completed`, piped(t, coding))
}
